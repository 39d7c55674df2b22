"""The detection request of other recorders."""

import pytest

from sightloop.core.boxes import as_boxes, iou
from sightloop.core.pictures import compress
from sightloop.stream.simulated import SimulatedCamera
from tests.dashboard.conftest import TOKEN, client

IMAGE = {"image": ("frame.jpg", compress(SimulatedCamera().frame(40).image))}


def test_a_recorder_with_the_token_as_its_key_gets_the_cameras_boxes(service):
    recorder, key = client(service, is_logged_in=False), {"api_key": TOKEN}
    assert recorder.post("/v1/vision/detection", files=IMAGE, data={"api_key": "wrong"}).status_code == 401
    assert recorder.post("/v1/vision/detection", files=IMAGE).status_code == 401
    assert recorder.post("/v1/vision/custom/list", data=key).json()["models"] == ["yard"]
    answer = recorder.post("/v1/vision/custom/yard", files=IMAGE, data=key).json()
    boxes = as_boxes([each[side] for side in ("x_min", "y_min", "x_max", "y_max")] for each in answer["predictions"])
    assert (answer["success"], answer["count"], answer["predictions"][0]["label"]) == (True, len(boxes), "person")
    assert (iou(boxes, as_boxes(each.box for each in SimulatedCamera().regions(40))).max(axis=1) > 0.5).sum() >= 2
    assert recorder.post("/v1/vision/detection", files=IMAGE, data={**key, "min_confidence": 1}).json()["count"] == 0


@pytest.mark.parametrize(
    ("path", "request_parts", "status", "words"),
    [
        ("custom/other", {"files": IMAGE}, 400, "no camera 'other'"),
        ("detection", {"files": {"image": ("a.jpg", b"text")}}, 400, "whole JPEG"),
        ("detection", {"files": IMAGE, "headers": {"Origin": "http://other.example"}}, 403, "other sites"),
        ("detection", {"files": {"image": ("a.jpg", bytes(20_000_001))}}, 413, "at most"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(api, path, request_parts, status, words):
    response = api.post(f"/v1/vision/{path}", **request_parts)
    assert (response.status_code, words in response.text) == (status, True)
