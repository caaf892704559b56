"""What happens to one chunk, and how two results combine."""
