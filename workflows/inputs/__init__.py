"""The forms that tables and texts come in, and lazy results that line up with them."""
