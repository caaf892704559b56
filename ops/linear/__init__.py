"""Generalised linear models: passes over the data, and the solvers that ask for them."""
