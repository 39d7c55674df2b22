import pytest

from sightloop.evaluation.simulated import write_clip
from sightloop.stream.simulated import SimulatedCamera


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """Video to learn from, a held-out clip with labels, and settings that shorten training."""
    folder = tmp_path_factory.mktemp("clips")
    write_clip(SimulatedCamera(), range(110), folder / "adapt.mp4", folder / "unused.json")
    write_clip(SimulatedCamera(), range(5000, 5600, 50), folder / "heldout.mp4", folder / "heldout.json")
    write_clip(SimulatedCamera(), range(69), folder / "short.mp4", folder / "unused.json")
    write_clip(SimulatedCamera(), range(5000, 5600, 100), folder / "few.mp4", folder / "few.json")
    (folder / "quick.yaml").write_text("effort: 0.25")
    return folder
