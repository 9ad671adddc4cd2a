"""Post-fault stability: judging an event from its PMU window."""
