"""The ``chunkwise`` command."""
