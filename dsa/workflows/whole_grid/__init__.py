"""Learning a whole-grid model, for `transfer` and `adapt`."""
