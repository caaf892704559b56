"""Tables in files: cutting them into blocks, splitting rows into cells, and giving each column one type."""
