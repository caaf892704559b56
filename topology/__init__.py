"""Where chunks are and how results travel."""
