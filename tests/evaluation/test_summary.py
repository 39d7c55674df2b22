import pytest

from sightloop.core.precision import average_precision
from sightloop.core.types import Region
from sightloop.evaluation.summary import Result, summarise
from testbed.fakes import found


def test_the_curve_is_the_one_whose_mean_is_ap50():
    truth = [[Region((x, 0, x + 9, 9), 0, 1.0) for x in (0, 20, 40)]]
    detections = found((0, 0, 9, 9), (70, 0, 79, 9), (20, 0, 29, 9), score=[0.9, 0.8, 0.7])
    result = Result.of(average_precision(truth, [detections], 2))
    assert [result.precision[at] for at in (0, 50, 100)] == pytest.approx([1, 2 / 3, 0])
    assert sum(result.precision) / 101 * 100 == pytest.approx(result.ap50)


def test_seeds_give_a_mean_and_a_deviation():
    row = summarise("hp", [Result(ap50, 10, [ap50 / 100]) for ap50 in (20, 30, 40)])
    assert (row["ap50"], row["ap50_deviation"], row["ap_deviation"], row["precision"]) == (30, 10, 0, [0.3])
    assert summarise("det", [])["ap50"] is None
