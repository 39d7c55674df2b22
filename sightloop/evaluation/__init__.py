"""Held-out labels and what they measure. Nothing that learns may import this."""
