"""Word2vec training and the vectors that come of it."""
