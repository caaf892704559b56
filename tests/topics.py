"""A made-up corpus whose right answer is known: each sentence draws its words from one topic."""

import numpy as np

N_TOPICS, TOPIC_SIZE = 8, 12


def sentences(n=3000, seed=0, length=(4, 14)):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(2, TOPIC_SIZE + 2)
    return [
        [f"t{topic}w{word}" for word in random.choice(TOPIC_SIZE, random.integers(*length), p=shares / shares.sum())]
        for topic in random.integers(N_TOPICS, size=n)
    ]


def texts(*args, **kwargs):
    return [" ".join(sentence) for sentence in sentences(*args, **kwargs)]


def purity(vectors):
    """The part of each word's five nearest neighbours that share its topic; 0.12 by chance."""
    pairs = vectors.most_similar(vectors.words, topn=5).index
    return np.mean([query.split("w")[0] == word.split("w")[0] for query, word in pairs])
