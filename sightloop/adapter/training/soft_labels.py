"""Which mined boxes are taught, and how surely: section 3 of RoyChowdhury et al. (CVPR 2019).

Their equation 5 is the cross-entropy against these labels, which a method applies as it trains.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sightloop.config import Settings
from sightloop.core.batch import Batch, Example
from sightloop.core.types import Origin, Region


def soft_label(origin: Origin, score: float, threshold: float, softness: float) -> float:
    """Equations 3 and 4. `threshold` is θ, and `softness` is λ: 0 gives hard labels, and 1 the scores themselves."""
    soft_score = score if origin is Origin.DETECTED else threshold
    return softness * soft_score + (1 - softness)


def match_scores(scores: np.ndarray, among: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Histogram specification, G⁻¹(F(x)): the scores that rank in `like` as these do in `among`."""
    if not len(among) or not len(like):
        return scores
    return np.quantile(like, np.interp(scores, np.sort(among), np.linspace(0, 1, len(among))))


def relabel(batches: Sequence[Batch], settings: Settings, source_scores: Sequence[np.ndarray] = ()) -> list[Batch]:
    """The buffer's objects all have label 1. `source_scores` are the base's on source images, by class, for `remap`."""
    batches = [_with_chosen_regions(batch, settings) for batch in batches]
    objects = []
    for batch in batches:
        for example in batch.examples:
            objects += [(region, batch.thresholds[region.class_id]) for region in example.objects()]
    labels = dict(zip((region for region, _ in objects), _labels(objects, settings, source_scores), strict=True))

    def relabelled(example: Example) -> Example:
        regions = (replace(region, label=labels.get(region, region.label)) for region in example.regions)
        return replace(example, regions=tuple(regions))

    return [replace(batch, examples=tuple(map(relabelled, batch.examples))) for batch in batches if batch.examples]


def _with_chosen_regions(batch: Batch, settings: Settings) -> Batch:
    examples = [replace(example, regions=tuple(_chosen(example, batch, settings))) for example in batch.examples]
    # The paper's labels ignore nothing, so a frame without any may just be one where all were missed.
    return replace(batch, examples=tuple(each for each in examples if each.regions or settings.labels == "mined"))


def _chosen(example: Example, batch: Batch, settings: Settings) -> Sequence[Region]:
    if settings.labels == "track":
        return [region for region in example.regions if region.origin is Origin.MISSED]
    if settings.labels != "det":
        return example.regions
    if (found := example.base) is None:
        return []
    found = found[found.scores >= np.array(batch.thresholds)[found.classes]]
    rows = zip(found.boxes.tolist(), found.classes.tolist(), found.scores.tolist(), strict=True)
    return [Region(tuple(box), class_id, 1.0, Origin.DETECTED, score) for box, class_id, score in rows]


def _labels(regions: list[tuple[Region, float]], settings: Settings, source: Sequence[np.ndarray]) -> list[float]:
    """Each region comes with its θ."""
    scores = np.array([region.score for region, _ in regions])
    if settings.soft_labels == "remap":
        for class_id, like in enumerate(source):
            own = [at for at, (r, _) in enumerate(regions) if r.class_id == class_id and r.origin is Origin.DETECTED]
            lowest = min((regions[at][1] for at in own), default=0)
            scores[own] = match_scores(scores[own], scores[own], like[like >= lowest])
    softness = {"hard": 0, "smooth": settings.softness}.get(settings.soft_labels, 1)
    emphasised = Origin.MISSED if settings.soft_labels == "constrained" else None
    return [
        soft_label(region.origin, score, 1 if region.origin is emphasised else threshold, softness)
        for (region, threshold), score in zip(regions, scores.tolist(), strict=True)
    ]
