import itertools
import re
import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from chunkwise.ops.text import splitting
from chunkwise.ops.text.tokeniser import Tokeniser


def rows_of(tokens):
    words = tokens.words.to_pylist()
    return [[words[code] for code in tokens.codes[a:b]] for a, b in itertools.pairwise(tokens.offsets)]


def tokenise(text, **options):
    return rows_of(Tokeniser(**options).tokenise(pa.array([text])))[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello, world! (Really?) end.Start a,b", "hello world really end start a b"),
        ("Don't, don’t; the dogs' ‘bowl’ rock'n'roll", "don't don't the dogs bowl rock'n'roll"),
        ("well-known—and/or... _stress_ new_york", "well known and or stress new_york"),
        ("$3.50, 1,000,000 in 1999. v2.x U.S.A.", "3.50 1,000,000 in 1999 v2 x u s a"),
        ("«L’Été\u00a0déjà» ¿Qué? Straße col·lecció", "l'été déjà qué straße col·lecció"),
        ("ΟΔΟΣ, οδος İstanbul", "οδος οδος istanbul"),
        ("Привет, МИР! Tiếng Việt", "привет мир tiếng việt"),
        ("हिन्दी भाषा है। தமிழ் மொழி.", "हिन्दी भाषा है தமிழ் மொழி"),
        ("مَرْحَبًا، بالعالم؟ می\u200cخواهم", "مَرْحَبًا بالعالم می\u200cخواهم"),
        ('שָׁלוֹם, צה"ל', "שָׁלוֹם צה״ל"),
        ("안녕하세요, 세계! ሰላም፡ዓለም።", "안녕하세요 세계 ሰላም ዓለም"),
        ("\ufeffhy\u00adphen\ttab\r\nline\u2003em\u200bzero", "hyphen tab line em zero"),
        ("love❤\ufe0fyou 👨\u200d👩 '-'a '-.-' \u0301", "love you a"),
    ],
)
def test_prose_is_cut_into_its_words(text, words):
    expected = unicodedata.normalize("NFC", words).split()
    assert tokenise(text) == tokenise(unicodedata.normalize("NFD", text)) == expected


def test_case_and_pattern_are_options():
    assert tokenise("New York!", lowercase=False) == ["New", "York"]
    assert tokenise("New York;#Tag", pattern="[^;]*") == ["new york", "#tag"]


@given(st.lists(st.none() | st.text("aB1é\u0301 .,'’_-—!Σ")))
def test_tokenising_tokens_again_changes_nothing(texts):
    rows = rows_of(Tokeniser().tokenise(pa.array(texts, pa.string())))
    assert len(rows) == len(texts)
    assert [tokenise(" ".join(row)) for row in rows] == rows


@given(
    st.lists(st.lists(st.sampled_from(["a", "é", "abcdefg", "abcdefgh", " ", "\n"])).map("".join)), st.integers(0, 2)
)
def test_splitting_equals_pythons(texts, skip):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "_MAX_FIRST_SLOTS", 2)  # So that the table has to grow.
        tokens = splitting.split_at_spaces(pa.array(texts, pa.large_string())[skip:])
    assert rows_of(tokens) == [text.split() for text in texts[skip:]]
    assert len(set(tokens.words.to_pylist())) == len(tokens.words)


@pytest.mark.parametrize("pattern", [r"(?u)\b\w\w+\b", r"[a-z]*", r"\w+(?:'\w+)?|\d{2}", r"(\w)b", r"a b|\S"])
@given(texts=st.lists(st.text("ab1é' \n\t\x01.", max_size=12), max_size=5))
def test_a_pattern_finds_what_findall_does(pattern, texts):
    tokens = Tokeniser(pattern=pattern).tokenise(pa.array(texts, pa.string()))
    found = [tokens.words.take(codes).to_pylist() for codes in np.split(tokens.codes, tokens.offsets[1:])[:-1]]
    assert found == [list(filter(None, re.findall(pattern, text))) for text in texts]
