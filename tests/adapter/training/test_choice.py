import pytest

from sightloop.adapter.training.choice import choose_learning
from sightloop.config import Settings
from sightloop.core.errors import InputError
from sightloop.models.bases.choice import choose_model
from sightloop.service.request import choose_cameras
from sightloop.storage.run import Manifest
from tests import tiny


def names(run, sources, given=None):
    return [camera.name for camera in choose_cameras(run, given or [None] * len(sources), sources)]


def test_cameras_are_found_again_by_source_in_any_order(run):
    assert names(run, ["a", "b"]) == ["camera-1", "camera-2"]
    assert names(run, ["c", "b", "a"]) == ["camera-3", "camera-2", "camera-1"]
    with pytest.raises(InputError, match="--camera"):
        names(run, [None])


def test_a_watch_goes_on_from_a_replay(run):
    assert names(run, [None]) == names(run, ["rtsp://camera.example"]) == ["camera-1"]


def test_sources_that_differ_only_in_their_secrets_need_names(run):
    assert names(run, ["a?***"] * 2, ["front", "back"]) == ["front", "back"]
    for sources in ["a?***"], ["b?***"] * 2:
        with pytest.raises(InputError, match="name each"):
            names(run, sources)


@pytest.mark.parametrize("settings", [Settings(base="another/base"), Settings(classes="dog")])
def test_a_run_keeps_its_base_and_classes(settings):
    with pytest.raises(InputError, match="use a new run folder"):
        choose_model(settings, Manifest(1, "a/base", ["person"]))


@pytest.fixture(scope="module")
def detr(tmp_path_factory):
    return str(tiny.save_huggingface(tiny.detr, tmp_path_factory.mktemp("model"))[0])


@pytest.mark.parametrize(("on_gpu", "methods"), [(False, ("specialist",)), (True, ("specialist", "finetune"))])
def test_a_gpu_fine_tunes_too_if_the_base_can_be_trained(detr, yunet, on_gpu, methods):
    assert choose_learning(Settings(), detr, ["person"], on_gpu).method == methods
    assert choose_learning(Settings(), str(yunet), ["face"], on_gpu).method == ("specialist",)
    with pytest.raises(InputError, match="can't be fine-tuned"):
        choose_learning(Settings(method="finetune"), str(yunet), ["face"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (Settings(soft_labels="remap"), "give --source"),
        (Settings(labels="hp", threshold="auto"), "give --source"),
        (Settings(method="finetune", adversary="da-im"), "Faster R-CNN"),
        (Settings(source="nowhere.json"), "can't read .*nowhere.json"),
    ],
)
def test_what_a_scheme_lacks_is_named(detr, settings, message):
    with pytest.raises(InputError, match=message):
        choose_learning(settings, detr, ["person"])
