"""The files that chunkwise reads and writes."""
