"""Alphabets and statistics that all workers share."""
