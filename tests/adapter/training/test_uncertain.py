from sightloop.adapter.training.specialist.uncertain import taught_regions
from sightloop.core.types import Region


def region(left, label=None, score=0.0):
    return Region((left, 0, left + 10, 30), 0, label, score=score)


def test_only_what_stands_apart_from_the_objects_is_taught_weakly_or_ignored():
    sure, double, shadow, faint, blob = (
        region(0, 1.0),
        region(2, score=0.6),
        region(8),
        region(50, score=0.5),
        region(90),
    )
    assert taught_regions([sure, double, shadow, faint, blob]) == [sure, region(50, 0.4, 0.5), blob]
