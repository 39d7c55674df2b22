import json

import pytest

from sightloop.core.classes import class_members
from sightloop.core.coco import FROM_DASHBOARD, coco_json
from sightloop.core.errors import InputError
from sightloop.core.types import Region
from sightloop.evaluation.heldout import HeldOut
from sightloop.evaluation.labels import read_labels
from sightloop.evaluation.simulated import write_clip
from sightloop.stream.simulated import SimulatedCamera
from testbed.fakes import found


def coco(tmp_path, image=(), annotation=(), name="person", encoding="utf-8"):
    image = {"id": 4, **dict(image)}
    annotation = {"id": 0, "image_id": image["id"], "category_id": 7, "bbox": [1, 2, 3, 4], **dict(annotation)}
    content = {"images": [image], "annotations": [annotation], "categories": [{"id": 7, "name": name}]}
    (tmp_path / "labels.json").write_text(json.dumps(content), encoding)
    return tmp_path / "labels.json"


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"name": "Person"},
        {"image": {"id": 4.0}, "annotation": {"iscrowd": 0.0}},
        {"annotation": {"attributes": {"occluded": False, "rotation": 0.0}}},
        {"image": {"file_name": "000004_jpg.rf.0a1b2c3d.jpg"}},
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"image": {"id": 5, "file_name": "cam2\\frame_000004.PNG"}},
        {"annotation": {"bbox": ["1", "2", "3.0", "4"], "image_id": "4", "iscrowd": 0}},
    ],
)
def test_the_same_boxes_in_any_form(tmp_path, form):
    assert read_labels(coco(tmp_path, **form), ["person"]).regions == {4: [Region((1, 2, 4, 6), 0, 1)]}


def test_pictures_numbered_from_1_with_ids_from_0_go_by_id(tmp_path):
    assert list(read_labels(coco(tmp_path, {"id": 0, "file_name": "0001.jpg"}), ["person"]).regions) == [0]


def test_the_dashboards_own_labels_may_start_at_frame_1(tmp_path):
    images = [(1, "000001.jpg", (9, 9), [Region((1, 2, 4, 6), 0, 1)])]
    (tmp_path / "labels.json").write_bytes(coco_json(FROM_DASHBOARD, images, ["person"]))
    assert list(read_labels(tmp_path / "labels.json", ["person"]).regions) == [1]


def test_a_box_that_cvat_rotated_is_turned(tmp_path):
    path = coco(tmp_path, annotation={"bbox": [10, 40, 40, 10], "attributes": {"rotation": 270.0}})
    assert read_labels(path, ["person"]).regions[4][0].box == pytest.approx((25, 25, 35, 65))


@pytest.mark.parametrize(("name", "wanted"), [("Motorbike", "motorcycle"), ("motorcycle", "motorbike")])
def test_a_class_may_be_spelt_in_another_way(tmp_path, name, wanted):
    assert len(read_labels(coco(tmp_path, name=name), [wanted]).regions[4]) == 1
    assert class_members(["person", name.lower()], [wanted]) == [[1]]


def test_a_car_is_a_vehicle(tmp_path):
    assert read_labels(coco(tmp_path, name="car"), ["person", "vehicle"]).regions[4][0].class_id == 1


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"name": "pedestrian"}, "classes person; its classes are pedestrian"),
        ({"annotation": {"ignore": 1}}, "labels no object"),
        ({"annotation": {"image_id": 9}}, "doesn't list"),
        ({"annotation": {"bbox": [1, 2, -3, 4]}}, "impossible bbox"),
        ({"annotation": {"bbox": [1, 2]}}, r"annotations\[0\].bbox"),
        ({"image": {"id": 4, "width": 640, "height": 480}}, "640×480"),
        ({"annotation": {"bbox": [0.5, 0.25, 0.1, 0.4]}}, "in fractions of the picture"),
        ({"annotation": {"bbox": [900, 400, 40, 80]}}, "100% of the boxes .* outside the picture.* 940×480"),
        ({"image": {"file_name": "000001.jpg"}}, "first frame or its second"),
        ({"image": {"file_name": "gate_mp4-0002_jpg.rf.0a1b2c3d.jpg"}}, "Roboflow sampled"),
        ({"image": {"id": 6}}, "labels frame 6, but .* ends at frame 5"),
    ],
)
def test_labels_that_do_not_fit_say_why(tmp_path, form, message):
    write_clip(SimulatedCamera(), range(6), tmp_path / "clip.mp4", tmp_path / "unused.json")
    with pytest.raises(InputError, match=message):
        HeldOut(tmp_path / "clip.mp4", coco(tmp_path, **form), ["person"]).check()


def test_the_truth_scores_100_and_the_wrong_frames_do_not(tmp_path):
    camera, files = SimulatedCamera(), (tmp_path / "clip.mp4", tmp_path / "labels.json")
    write_clip(camera, range(0, 400, 40), *files)

    def truth(offset):
        return lambda frame: found(*(region.box for region in camera.regions(40 * frame.index + offset)))

    assert HeldOut(*files, ["person"]).score(truth(0)).ap == 100
    assert HeldOut(*files, ["person"]).score(truth(40)).ap50 < 10
