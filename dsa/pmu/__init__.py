"""Reading recordings, and signal processing of PMU frames: onset, disturbance and defects. Nothing here needs torch."""
