"""Answering a camera's frames. Start at `predictor`."""
