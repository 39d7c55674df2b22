"""Labelled frames, as the replay buffer holds them."""

from dataclasses import dataclass

from sightloop.core.types import Detections, Region, Size


@dataclass(frozen=True, eq=False)
class Example:
    jpeg: bytes
    size: Size
    regions: tuple[Region, ...]
    base: Detections | None = None
    """What the base as published found. None if it didn't look at that size."""
    both_looks: Detections | None = None
    """What the teacher's looks found together, be they one or two. None between keyframes."""

    def objects(self) -> list[Region]:
        return [region for region in self.regions if region.label]


@dataclass(frozen=True, eq=False)
class Batch:
    """One episode's examples, which share a background."""

    background: bytes
    examples: tuple[Example, ...]
    thresholds: tuple[float, ...]
    """For each class, the score from which a box counted as detected."""

    @property
    def keyframes(self) -> int:
        return sum(example.both_looks is not None for example in self.examples)

    @property
    def objects(self) -> int:
        return sum(len(example.objects()) for example in self.examples)

    @property
    def keyframe_objects(self) -> int:
        """Those in keyframes, which are all that the gate can use."""
        return sum(len(example.objects()) for example in self.examples if example.both_looks is not None)
