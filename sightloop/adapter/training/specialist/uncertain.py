"""What the specialist is taught where the teacher is uncertain.

To ignore all of that would leave a crowd with no negatives, and each person in it would be found several times over.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sightloop.core.boxes import as_boxes, intersections, iou
from sightloop.core.types import Region

_WEAKEST, _SHARE_OF_SCORE = 0.3, 0.8
_SAME_OBJECT = 0.3


def taught_regions(regions: Sequence[Region]) -> list[Region]:
    """An uncertain detection becomes a weak label, unless it doubles an object.

    An area with little or no score is ignored only if it stands apart from all labels.
    """
    taught = [region for region in regions if region.label is not None]
    uncertain = [region for region in regions if region.label is None and region.score >= _WEAKEST]
    doubling = iou(_boxes(uncertain), _boxes(taught)).max(axis=1, initial=0) > _SAME_OBJECT
    for region, is_double in zip(uncertain, doubling, strict=True):
        if not is_double:
            taught.append(replace(region, label=_SHARE_OF_SCORE * region.score))
    unknown = [region for region in regions if region.label is None and region.score < _WEAKEST]
    touching = intersections(_boxes(unknown), _boxes(taught)).any(axis=1)
    return taught + [region for region, touches in zip(unknown, touching, strict=True) if not touches]


def _boxes(regions: Sequence[Region]) -> np.ndarray:
    return as_boxes(region.box for region in regions)
