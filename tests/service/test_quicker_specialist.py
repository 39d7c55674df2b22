from types import SimpleNamespace

import pytest

from sightloop.models.detector import DetectorTimeout
from sightloop.models.specialist.detector import Specialist
from sightloop.service import quicker_specialist


@pytest.fixture
def answers(monkeypatch):
    """Who answers each of 100 frames, when the CPU takes 2 ms. None is a GPU that doesn't reply."""
    clock = SimpleNamespace(now=0.0, gpu_seconds=None)

    def take(seconds, name):
        if seconds is None:
            raise DetectorTimeout
        clock.now += seconds
        return name

    monkeypatch.setattr(quicker_specialist, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(Specialist, "__init__", lambda *_: None)
    monkeypatch.setattr(Specialist, "detect", lambda *_: take(0.002, "cpu"))
    specialist = quicker_specialist.QuickerSpecialist(
        None, None, SimpleNamespace(detect=lambda *_: take(clock.gpu_seconds, "gpu"))
    )

    def with_gpu_taking(seconds):
        clock.gpu_seconds = seconds
        return [specialist.detect(None) for _ in range(100)]

    return with_gpu_taking


def test_the_quicker_side_answers_and_the_cpu_stands_in_for_a_silent_gpu(answers):
    assert answers(0.001).count("gpu") >= 95
    assert answers(0.01).count("cpu") >= 94
    assert answers(None).count("cpu") == 100
    assert answers(0.001).count("gpu") >= 95
