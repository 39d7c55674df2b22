from pathlib import Path

import pytest

from sightloop.config import load_settings
from sightloop.core.errors import InputError


def settings(tmp_path, text, encoding="utf-8", **overrides):
    (tmp_path / "c.yaml").write_text(text, encoding)
    return load_settings(tmp_path / "c.yaml", **overrides)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("configs/*.yaml")), ids=lambda path: path.name)
def test_the_examples_load(path, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "s3cret")
    loaded = load_settings(path)
    assert loaded.classes
    assert [camera.password for camera in loaded.cameras[:1]] == ["s3cret"] * ("camera" in path.name)


@pytest.mark.parametrize("password", ["0123", "no", "1.50", "a$b$$c"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_password_stays_as_typed(tmp_path, password, encoding):
    loaded = settings(tmp_path, f"cameras:\n- source: x\n  password: {password}", encoding)
    assert loaded.cameras[0].password == password
    assert password not in repr(loaded.cameras)


def test_cameras_can_share_settings_through_a_merge_key(tmp_path):
    text = "cameras:\n- &first {source: a, user: me, password: s3cret}\n- {<<: *first, source: b}"
    text += "\n- {<<: [{user: you}, *first], source: c}"
    cameras = [(each.source, each.user, each.password) for each in settings(tmp_path, text).cameras]
    assert cameras == [("a", "me", "s3cret"), ("b", "me", "s3cret"), ("c", "you", "s3cret")]


def test_options_override_the_file(tmp_path):
    loaded = settings(tmp_path, "classes: [car]\neffort: 2", classes="dog", base=None)
    assert (loaded.classes, loaded.effort) == ("dog", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clases: [car]", "clases is not a setting. The nearest is 'classes'"),
        ("cameras:\n- {source: x, pasword: s3cret}", "The nearest is 'password'"),
        ("cameras:\n- {password: s3cret}", "cameras.0.source"),
        ("effort: 1\npassword: 's3cret", "not valid YAML at line 2"),
        ("base: ${NOT_SET_ANYWHERE}", "not set in the environment"),
        ("method: specialist, finetuen", "method: Input should be 'specialist', 'finetune' or 'manifold'"),
        ("effort: -1", "greater than 0"),
        ("mqtt: &self {<<: *self}", "passes the limit"),
        ("mqtt: {<<: s3cret}", "<< takes settings"),
        ("webhook: camera.example/s3cret", "line 1: webhook.url: it must be an http"),
        ("cameras:\n- source: x\n  lines: {gate: [[0, 0], [0, 0]]}", "line 3: .*'gate' needs two different points"),
        ("cameras:\n- source: x\n  zones: {drive: [[0, 0], [1, 1]]}", "line 3: .*'drive' needs from 3"),
        ("- s3cret", "name: value"),
        ("effort: 1\ncameras:\n- source: x\n\n  mask: []", "line 5: cameras.0.mask is not a setting.*'masks'"),
        ("mqtt:\n  hots: x", "line 2: mqtt.hots is not a setting.*'host'"),
        ("cameras:\n- source: x\n  masks: [[[0, 0], [640, 0], [1, 1]]]", "line 3: .*less than or equal to 1"),
        ("effort: 1\neffort: 2", "line 2: effort is given twice"),
        ("quota_megabytes: 100", "line 1: quota_megabytes: it must exceed"),
    ],
)
def test_a_mistake_is_named_without_quoting_secrets(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as refusal:
        settings(tmp_path, text)
    assert "s3cret" not in str(refusal.value)
