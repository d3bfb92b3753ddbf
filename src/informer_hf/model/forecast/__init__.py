"""From the network's output to a distribution: drafts, heads, calibration and coupling."""
