"""What counts as a word."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from ..arrow import concatenate, pc, string_buffers
from .splitting import split_at_spaces
from .tokens import Tokens

_MARKS = r"\pM\x{200C}\x{200D}׳"  # They belong to the letter before: accents, Persian and Indic joiners, geresh.
_JOINERS = "'_·״.,"  # They belong to a word only inside it.
_OUTER_PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~‘’“”„«»…–—¡¿،؛؟।"


def _word_rules(alphanumeric: str, digit: str, marks: str) -> list[tuple[str, str]]:
    """Applied in order, these leave words separated by spaces. They follow Unicode's word boundaries in outline."""
    return [
        (rf"[^{alphanumeric}{marks}{_JOINERS}]+|[{_JOINERS}]{{2,}}", " "),
        (rf"([^{digit}])[.,]|[.,]([^{digit}])", r"\1 \2"),  # Only 3.14 and 1,000 keep theirs.
        (rf"(?:^| )[ {marks}{_JOINERS}]+|[{_JOINERS}](?: [ {marks}{_JOINERS}]*|$)", " "),
    ]


_RULES = [
    # Soft hyphens, direction marks, variation selectors and Armenian intonation marks are not spelling.
    (r"[\x{AD}\x{55B}\x{55C}\x{55E}\x{61C}\x{200E}\x{200F}\x{2060}\x{FE00}-\x{FE0F}\x{FEFF}]", ""),
    ("’", "'"),
    ('([א-ת])"([א-ת])', r"\1״\2"),
    *_word_rules(r"\pL\pN", r"\p{Nd}", _MARKS),
]
_ASCII_RULES = _word_rules("A-Za-z0-9", "0-9", "")  # Arrow compiles on each call, and Unicode's classes take 3 ms.

# Patterns made of these alone can neither match a space nor look past one.
_BLIND_TO_SPACES = re.compile(r"(?:\\[wdb]|\?:|[\w'#@+*?|{},()\[\]-])+")


@dataclass(frozen=True)
class Tokeniser:
    """Cuts texts into words, after composing accents (NFC).

    Examples
    --------
    >>> Tokeniser().tokenise(pa.array(["“Don’t” pay 3.50—it's well-known."])).words.to_pylist()
    ["don't", 'pay', '3.50', "it's", 'well', 'known']
    """

    lowercase: bool = True
    pattern: str | None = None  # As for ``re.findall``; None for the rules above.

    def tokenise(self, texts: pa.Array) -> Tokens:
        """One row for each text. A missing text has no tokens."""
        texts = texts.cast(pa.large_string()).fill_null("")
        if self.pattern is not None and self.may_hold_spaces:
            find = re.compile(self.pattern).findall
            rows = [[word for word in find(text) if word] for text in self.normalise(texts).to_pylist()]
            return Tokens.from_lists(pa.array(rows, pa.large_list(pa.large_string())))
        # No word spans a space, so the costly rules need only see each distinct piece once.
        pieces = split_at_spaces(texts)
        if self.pattern is None:
            return pieces.substitute(split_at_spaces(self.normalise(_separate_words(pieces.words))))
        return pieces.substitute(split_at_spaces(_find_words(self.pattern, self.normalise(pieces.words))))

    @property
    def may_hold_spaces(self) -> bool:
        """Whether a word might, or might depend on what is beyond one."""
        if self.pattern is None:
            return False
        return not _BLIND_TO_SPACES.fullmatch(self.pattern) or re.compile(self.pattern).groups > 0

    def forms(self, typed: str) -> list[str | int]:
        """What a word that someone typed may be in a vocabulary, the likeliest first."""
        forms = [typed, *self.normalise(pa.array([typed.replace("’", "'")])).to_pylist()]
        return [*forms, int(typed)] if typed.removeprefix("-").isdecimal() else forms

    def normalise(self, texts: pa.Array) -> pa.Array:
        """The spelling that words have in the vocabulary."""
        foreign = pc.invert(pc.string_is_ascii(texts))
        texts = _rewrite(texts, foreign, _compose)
        if not self.lowercase:
            return texts
        # Arrow changes case letter by letter, which misses the Greek final sigma.
        final_sigma = r"([\pL\pM])Σ([^\pL\pM]|$)", r"\1ς\2"
        greek = pc.match_substring(texts, "Σ")
        return pc.utf8_lower(_rewrite(texts, greek, lambda some: pc.replace_substring_regex(some, *final_sigma)))


def _compose(texts: pa.Array) -> pa.Array:
    # Arrow's own NFC decomposes, in some of the versions that we support.
    return pa.array([unicodedata.normalize("NFC", text) for text in texts.to_pylist()], texts.type)


def _separate_words(pieces: pa.Array) -> pa.Array:
    pieces = pc.utf8_trim(pieces, _OUTER_PUNCTUATION)
    plain = pc.or_(pc.utf8_is_alnum(pieces), pc.equal(pc.binary_length(pieces), 0))
    return _rewrite(pieces, pc.invert(plain), _apply_rules)


def _find_words(pattern: str, pieces: pa.Array) -> pa.Array:
    """Each piece's matches with spaces between them. One search of all pieces is quicker than one of each."""
    data, bounds = string_buffers(concatenate(pieces, "\n"))
    found = re.findall(f"{pattern}|\n", data[: bounds[-1]].tobytes().decode())
    return pc.split_pattern(pa.array([" ".join(found)], pa.large_string()), "\n").flatten()[:-1]


def _apply_rules(texts: pa.Array) -> pa.Array:
    for pattern, replacement in _RULES if pc.string_is_ascii(texts).false_count else _ASCII_RULES:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _rewrite(texts: pa.Array, mask: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Change only the texts that need it."""
    return pc.replace_with_mask(texts, mask, change(texts.filter(mask))) if mask.true_count else texts
