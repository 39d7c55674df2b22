import json
import platform

import pytest

from sightloop.cli import main
from testbed.processes import free_port, sightloop


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("replay {tmp}/nowhere.mp4 --run {tmp}/run", "no such file"),
        ("watch {clips}/quick.yaml --run {tmp}/run", "quick.yaml is not a video"),
        ("replay {clips}/adapt.mp4 --run {tmp}/run --classes persn", "Did you mean 'person'"),
        ("replay {clips}/adapt.mp4 --run {tmp}/run --method magic", "--method"),
        ("replay {clips}/adapt.mp4 --run {tmp}/run --heldout {clips}/heldout.mp4", "go together"),
        ("replay {clips} --run {tmp}/run --heldout {clips}/heldout.mp4 --labels {clips}/heldout.json", "keep it apart"),
        ("detect {clips}/adapt.mp4 --tier candidate --output {tmp}/out.json", "needs a --run"),
        ("detect {clips}/adapt.mp4 --output {clips}/adapt.mp4", "not the video"),
        ("eval {clips}/heldout.mp4 --labels {clips}/unused.json", "ends at frame 11"),
        ("replay {clips}/adapt.mp4 --run {tmp}/run --method manifold", "give --source"),
        ("watch simulated:0 --run {tmp}/run --teacher 127.0.0.1:9", "needs this site's --keys"),
        ("watch simulated:0 --run {tmp}/run --dashboard here", "a port, HOST:PORT or off"),
        ("status --run {tmp}/run", "there is no run"),
    ],
)
def test_one_message_and_nothing_made(real_base, clips, tmp_path, arguments, message):
    done = sightloop(*(word.format(tmp=tmp_path, clips=clips) for word in arguments.split()), "--json")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_unreachable_hub(clips, tmp_path):
    hub = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HUB_CACHE": str(tmp_path / "cache")}
    done = sightloop("replay", clips / "adapt.mp4", "--run", tmp_path / "run", **hub)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "can't download facebook/detr-resnet-50 from the model hub" in done.stderr


def test_a_camera_that_never_answers_is_a_failure(real_base, tmp_path):
    done = sightloop("watch", f"rtsp://127.0.0.1:{free_port()}/yard", "--run", tmp_path / "run", "--duration", 2)
    assert done.returncode == 1
    assert "no frame came from" in done.stderr


def test_a_truncated_video_is_detected_as_far_as_it_goes(real_base, shared, tmp_path):
    video = shared / "awkward-video" / "cut.mp4"
    done = sightloop("detect", video, "--every", 10, "--output", tmp_path / "out.json", "--json")
    assert (done.returncode, json.loads(done.stdout)["frames"]) == (1, 17)
    assert "cut short" in done.stderr
    assert isinstance(json.loads((tmp_path / "out.json").read_text()), list)


def test_another_system_is_told_at_once_that_linux_is_needed(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(SystemExit, match="needs Linux"):
        main.main()


@pytest.mark.parametrize("command", ["watch", "replay"])
def test_the_effort_flag_reaches_the_settings(command, monkeypatch, tmp_path):
    requests = []
    monkeypatch.setattr("sightloop.cli.learn.learn", lambda request, *_: requests.append(request) or 0)
    main.app([command, "clip.mp4", "--run", str(tmp_path), "--effort", "0.25"], standalone_mode=False)
    assert [request.settings.effort for request in requests] == [0.25]
