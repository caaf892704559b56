"""Declared batch jobs."""
