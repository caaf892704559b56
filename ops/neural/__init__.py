"""Feed-forward networks, as the round driver trains them."""
