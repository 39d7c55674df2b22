"""Soft labels for mined boxes: equations 3 and 4 of RoyChowdhury et al. (CVPR 2019).

Their equation 5 is the cross-entropy against these labels, which a method applies as it trains.
"""

from sightloop.types import Origin


def soft_label(origin: Origin, score: float, threshold: float, softness: float) -> float:
    """`threshold` is the paper's θ, and `softness` its λ: 0 gives hard labels, and 1 the scores themselves."""
    soft_score = score if origin is Origin.DETECTED else threshold
    return softness * soft_score + (1 - softness)
