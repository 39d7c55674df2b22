import numpy as np

from sightloop.outputs.track_file import mot_tracks
from sightloop.serving.results import Detection, Result


def test_it_has_started_tracks_from_their_first_box_with_short_gaps_filled_and_the_class_last(tmp_path):
    with mot_tracks(tmp_path / "tracks.txt") as write:
        for frame in range(40):
            walker = [Detection("car", 0.9, (frame, 0, frame + 5, 5), 1)] * (frame in (0, 1, 4, 39))
            moth = [Detection("car", 0.9, (9, 9, 12, 12), 2)] * (frame == 2)
            write(Result("", frame, frame / 10, "base", 0, (99, 99), walker + moth, []), {1: 2} if frame > 1 else {})
    rows = np.loadtxt(tmp_path / "tracks.txt", delimiter=",")
    expected = [[frame + 1, 1, frame, 0 if frame in (2, 3) else 0.9, 3] for frame in (0, 1, 2, 3, 4, 39)]
    assert rows[:, [0, 1, 2, 6, 9]].tolist() == expected
