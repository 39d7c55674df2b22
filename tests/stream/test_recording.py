import shutil

import av
import numpy as np
import pytest

from sightloop.core.errors import InputError
from sightloop.stream.recording import CutShort, Recording, find_recordings

WHOLE = "a.mp4 raw.h264 raw.h265 hik.mp4 cam.mjpg wrap.ts odd.mp4 gray.mp4 yuv420p10le.mp4 inter.mp4 audiofirst.mkv"


@pytest.fixture
def awkward(shared):
    return shared / "awkward-video"


@pytest.mark.parametrize(
    ("name", "count"),
    [*((name, 30) for name in WHOLE.split()), ("badmeta.mkv", 30), ("reset.ts", 60), ("vfr.mp4", 14)],
)
def test_every_frame_is_read_and_time_goes_forward(awkward, name, count):
    recording = Recording(awkward / name)
    frames = list(recording)
    assert [frame.index for frame in frames] == list(range(count))
    assert (np.diff([frame.time for frame in frames]) > 0).all()
    assert frames[0].image.dtype == np.uint8
    assert frames[0].image.std() > 10
    assert recording.damaged == 0


def test_each_frame_has_its_own_size(awkward):
    assert [frame.size for frame in Recording(awkward / "reschange.h264")] == [(320, 240)] * 30 + [(640, 360)] * 30


def test_rotation_is_applied(awkward):
    plain, turned = (next(iter(Recording(awkward / name))) for name in ("a.mp4", "rot.mp4"))
    assert turned.size == (240, 320)
    assert (turned.image == np.rot90(plain.image)).all()


def test_wide_pixels_are_stretched_for_detection_only(awkward):
    frame = next(iter(Recording(awkward / "sar.mp4")))
    assert (frame.size, frame.image.shape) == ((320, 240), (240, 640, 3))


def test_damage_is_counted_and_marked(awkward):
    recording = Recording(awkward / "noise.mkv")
    frames = list(recording)
    assert len(frames) == 30
    assert recording.damaged == sum(frame.damaged for frame in frames) > 0


@pytest.mark.parametrize(("name", "share"), [("cut.mp4", 1), ("badmeta.mkv", 0.5)])
def test_a_truncated_file_gives_its_frames_and_then_says_so(awkward, tmp_path, name, share):
    content = (awkward / name).read_bytes()
    (tmp_path / name).write_bytes(content[: int(len(content) * share)])
    frames = []
    with pytest.raises(CutShort, match=name):
        frames.extend(Recording(tmp_path / name))
    assert 5 < len(frames) < 30


def test_an_unclosed_recording_is_named(awkward):
    with pytest.raises(InputError, match=r"nomoov\.mp4 is a recording that was never closed"):
        Recording(awkward / "nomoov.mp4")


def test_fps_overrides_timestamps(awkward):
    assert list(Recording(awkward / "cam.mjpg", fps=2))[10].time == 5


def test_an_odd_name_is_just_a_name(awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(awkward / "a.mp4", "cam:1 100%d двор.mp4")
    copy = Recording(*find_recordings("cam:1 100%d двор.mp4"))
    assert len(list(copy)) == 30
    assert copy.fingerprint() == Recording(awkward / "a.mp4").fingerprint()


@pytest.mark.parametrize(("name", "content"), [("notes.txt", b"hello\n" * 500), ("empty.mp4", b""), ("a.mp4", b"<p>")])
def test_what_is_not_video_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not a video"):
        Recording(tmp_path / name)


def test_a_folder_gives_its_videos_in_natural_order(tmp_path):
    for name in "10.mp4", "2.MKV", "notes.txt", "._2.mp4":
        (tmp_path / name).touch()
    assert [path.name for path in find_recordings(str(tmp_path))] == ["2.MKV", "10.mp4"]


@pytest.mark.parametrize("name", ["reschange.h264", "rot.mp4"])
def test_sizes_are_known_without_converting(awkward, name):
    assert Recording(awkward / name).frame_sizes() == [frame.size for frame in Recording(awkward / name)]


@pytest.mark.parametrize("full_range", [False, True])
def test_a_picture_that_is_shrunk_keeps_its_colours(full_range, tmp_path):
    colour, colour_range = (200, 60, 30), 2 if full_range else 1
    with av.open(tmp_path / "wide.mp4", "w") as container:
        stream = container.add_stream("libx264", 5)
        stream.cctx.width, stream.cctx.height = 2560, 64
        stream.cctx.colorspace, stream.cctx.color_range = 1, colour_range
        picture = av.VideoFrame.from_ndarray(np.full((64, 2560, 3), colour, np.uint8), "rgb24")
        picture = picture.reformat(format="yuv420p", dst_colorspace="itu709", dst_color_range=colour_range)
        container.mux([*stream.encode(picture), *stream.encode()])
    (frame,) = Recording(tmp_path / "wide.mp4")
    assert frame.image.shape == (48, 1920, 3)
    assert frame.image.mean(axis=(0, 1)) == pytest.approx(colour, abs=4)


def test_a_folder_follows_links_once_and_passes_over_what_is_hidden_or_deleted(tmp_path):
    for name in "day", ".Trash-1000", "day/@eaDir", ".AppleDouble", "#recycle", "../elsewhere":
        (tmp_path / "videos" / name).mkdir(parents=True)
        (tmp_path / "videos" / name / "a.mp4").touch()
    for name, target in {"linked": "../elsewhere", "linked-again": "../elsewhere", "day/loop": ".."}.items():
        (tmp_path / "videos" / name).symlink_to(target)
    found = find_recordings(str(tmp_path / "videos"))
    assert found == [tmp_path / "videos" / name / "a.mp4" for name in ("day", "linked")]


@pytest.mark.parametrize(("matrix", "planes"), [(8, (88, 100, 213)), (10, (95, 93, 199))])
def test_rare_colour_matrices_are_converted(matrix, planes, tmp_path):
    """They are YCgCo, and BT.2020 with constant luminance."""
    with av.open(tmp_path / "rare.mp4", "w") as container:
        stream = container.add_stream("libx264", 5)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = 64, 64, "yuv444p"
        picture = av.VideoFrame.from_ndarray(
            np.full((64, 64, 3), planes, np.uint8).transpose(2, 0, 1).copy(), "yuv444p"
        )
        for each in stream.cctx, picture:
            each.colorspace, each.color_range = matrix, 2
        container.mux([*stream.encode(picture), *stream.encode()])
    (frame,) = Recording(tmp_path / "rare.mp4")
    assert frame.image.mean(axis=(0, 1)) == pytest.approx((200, 60, 30), abs=4)
