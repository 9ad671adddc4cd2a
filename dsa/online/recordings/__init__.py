"""Recorded events, imported as a dataset."""
