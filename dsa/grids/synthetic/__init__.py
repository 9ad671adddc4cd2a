"""Made-up dynamics and grids, for cases that lack their own and for the source bank."""
