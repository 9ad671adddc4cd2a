"""Signal processing of PMU frames: onset, disturbance and defects. Nothing here needs torch."""
