"""A made-up corpus whose right answer is known: each sentence draws its words from one topic."""

import numpy as np

TOPIC_SIZE = 12


def sentences(n=3000, n_topics=8):
    random = np.random.default_rng(0)
    shares = 1 / np.arange(2, TOPIC_SIZE + 2)
    return [
        [f"t{topic}w{word}" for word in random.choice(TOPIC_SIZE, random.integers(4, 14), p=shares / shares.sum())]
        for topic in random.integers(n_topics, size=n)
    ]


def texts(*args, **kwargs):
    return [" ".join(sentence) for sentence in sentences(*args, **kwargs)]


def purity(vectors):
    """The part of each word's five nearest neighbours that share its topic."""
    pairs = vectors.most_similar(vectors.words, topn=5).index
    return np.mean([query.split("w")[0] == word.split("w")[0] for query, word in pairs])
