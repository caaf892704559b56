"""Training sets in other tools' formats."""
