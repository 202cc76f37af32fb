"""Calibration: what the compiler cannot choose without running the model, and how well the result does."""
