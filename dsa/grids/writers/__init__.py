"""Files for other tools: a grid at an operating point as a RAW file, and contingencies as a list."""
