"""From raw text to dictionary-encoded tokens."""
