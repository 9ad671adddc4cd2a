"""One workflow per learning command, and the active-learning loop that they share."""
