import numpy as np
import pytest

from sightloop.config import Settings
from sightloop.core.pictures import compress
from sightloop.core.tiers import Tier
from sightloop.serving.offline import OfflinePredictors
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.controls import change_controls
from sightloop.storage.run import Run
from sightloop.stream.recording import BadRecording, Recording
from sightloop.stream.simulated import SIZE, SimulatedCamera
from testbed.site import clone
from testbed.videos import encode

IMAGE = SimulatedCamera().frame(0).image


@pytest.fixture
def run(taught, tmp_path):
    """Only its second camera has learned the view, and has last seen it in the dark."""
    with Run(clone(taught, tmp_path / "run", 2)) as run:
        for path in run.folder_of("models", run.camera("1")).iterdir():
            path.unlink()
        for camera in run.cameras():
            ReplayBuffer(run, camera).set_background(compress(IMAGE // 8))
        run.db.execute("DELETE FROM rejections")
        yield run


def predictor_for(run, image):
    recording = Recording(encode([image], run.folder / "clip.mp4", SIZE, 5))
    return OfflinePredictors(run.folder, Settings(), Tier.FAST, None).predictor_for(recording)


def test_a_clip_goes_to_the_camera_that_has_learned_its_view(run):
    change_controls(run, run.camera("1"), unwanted=(0,))
    predictor = predictor_for(run, IMAGE)
    assert predictor.versions and not predictor.corrections


def test_a_clip_of_no_known_view_gets_no_cameras_masks(run):
    upside_down = np.ascontiguousarray(IMAGE[::-1])
    assert not predictor_for(run, upside_down).versions
    change_controls(run, run.camera("1"), unwanted=(0,))
    with pytest.raises(BadRecording, match="say with --camera"):
        predictor_for(run, upside_down)
