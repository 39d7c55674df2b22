"""The choices between cost and accuracy."""

from enum import StrEnum


class Tier(StrEnum):
    BASE = "base"
    """The base alone, as published."""
    BEST = "best"
    """The most accurate thing that the gate passed."""
    FAST = "fast"
    """The cheapest thing that the gate found about as accurate as the base, else the base."""
    CANDIDATE = "candidate"
    """The latest trained model by itself, passed or not."""
