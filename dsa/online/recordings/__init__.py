"""Recorded events: reading them, and importing them as a dataset."""
