"""Reading tables and texts, writing training sets and predictions, and storing models."""
