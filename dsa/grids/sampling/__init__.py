"""Drawing operating points and faults, and describing what was drawn."""
