"""One pass over encoded chunks, in batches or rows."""
