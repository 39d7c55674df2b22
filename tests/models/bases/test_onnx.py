"""Each layout, from a small model that says in that layout where the picture's red patch is."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from sightloop.config import load_settings
from sightloop.core.errors import InputError
from sightloop.core.types import Frame
from sightloop.models.bases.base import load_base, open_base, with_second_look
from sightloop.models.bases.choice import choose_model
from sightloop.models.bases.own import OwnDetector
from sightloop.models.compute import CPU
from sightloop.serving.results import Detection
from sightloop.storage.run import Manifest
from sightloop.stream.recording import Recording
from testbed.fakes import covers

SIDE, CELLS = 64, 8 * 8 + 4 * 4 + 2 * 2
NAMES = {"names": "{0: 'Car', 1: 'person', 2: 'dog'}"}
CENTRED, CORNERS, FRACTIONS = [20, 12, 8, 16], [16, 4, 24, 20], [20 / 64, 12 / 64, 8 / 64, 16 / 64]
RED = Frame(np.full((64, 128, 3), (255, 0, 0), np.uint8), (256, 128))
LETTERBOXED, STRETCHED = (64, 16, 96, 80), (64, 8, 96, 40)


def table(rows, row, at=0, filler=None):
    """Every `nan` in the row becomes the score."""
    values = np.tile(np.float32(filler or [0] * len(row)), (rows, 1))
    values[at] = row
    return values


def save(path, outputs, metadata=(), sizes=False, channel=0, full=1, shape=(1, 3, SIDE, SIDE)):
    """The score is 0.9 only if `channel` of the first pixel is `full`, which checks what the model is fed."""
    constants = {
        "start": [0, channel, 0, 0],
        "end": [1, channel + 1, 1, 1],
        "gain": np.float32(0.9 / full),
        "flat": [1],
    }
    nodes = [
        helper.make_node("Slice", ["images", "start", "end"], ["pixel"]),
        helper.make_node("Reshape", ["pixel", "flat"], ["value"]),
        helper.make_node("Mul", ["value", "gain"], ["score"]),
    ]
    for name, values in outputs.items():
        values = np.float32(values)[None]
        constants |= {f"{name}_mask": np.isnan(values), f"{name}_rest": np.nan_to_num(values)}
        nodes.append(helper.make_node("Where", [f"{name}_mask", "score", f"{name}_rest"], [name]))
    inputs = [helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)]
    if sizes:
        inputs.append(helper.make_tensor_value_info("orig_target_sizes", TensorProto.INT64, ["N", 2]))
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    stored = [numpy_helper.from_array(np.array(values), name) for name, values in constants.items()]
    graph = helper.make_graph(nodes, "detector", inputs, results, stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, dict(metadata))
    onnx.save(model, path)
    return str(path)


nan = np.nan
YOLOX = {"channel": 2, "full": 255}
QUERY = [0.5, 0.5, 0.1, 0.1]
LAYOUTS = {
    "yolox": ({"output": table(CELLS, [0.5, 0.5, 0, np.log(2), 1, 0, nan, 0], at=10)}, YOLOX),
    "yolox, decoded": ({"output": table(CELLS, [*CENTRED, 1, 0, nan, 0], filler=[32] * 4 + [0] * 4)}, YOLOX),
    "yolov5": ({"output0": table(3 * CELLS, [*CENTRED, 1, 0, nan, 0])}, {"metadata": NAMES}),
    "yolov6": ({"outputs": table(CELLS, [*CENTRED, 1, 0, nan, 0], filler=[0, 0, 0, 0, 1, 0, 0, 0])}, {}),
    "yolov8": ({"output0": table(CELLS, [*CENTRED, 0, nan, 0]).T}, {"metadata": NAMES}),
    "yolov8-seg": (
        {"output0": table(CELLS, [*CENTRED, 0, nan, 0, 7, 7]).T, "output1": np.zeros((2, 16, 16))},
        {"metadata": NAMES | {"task": "segment"}},
    ),
    "yolo26": ({"output0": table(300, [*CORNERS, nan, 1])}, {"metadata": NAMES}),
    "rt-detr, listed": ({"output0": table(300, [*FRACTIONS, nan, 1], filler=[*QUERY, 0, 0])}, {"metadata": NAMES}),
    "rt-detr": ({"output0": table(300, [*FRACTIONS, 0, nan, 0], filler=[*QUERY, 0, 1e-3, 0])}, {"metadata": NAMES}),
    "rt-detr, by its authors": ({"labels": [1, 0], "boxes": [CORNERS] * 2, "scores": [nan, 0]}, {"sizes": True}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_fed_and_read_rightly(layout, tmp_path):
    outputs, options = LAYOUTS[layout]
    name = save(tmp_path / "model.onnx", outputs, **options) + ("" if "metadata" in options else "#car,person,dog")
    model = open_base(name)
    model.is_resizable = False  # These outputs are constants, whatever the input's size.
    found = model.detector(["dog", "person"], 1, CPU).detect(RED)
    assert (found.classes.tolist(), found.scores.tolist()) == ([1], [pytest.approx(0.9)])
    assert found.boxes[0] == pytest.approx(STRETCHED if "rt-detr" in layout else LETTERBOXED, abs=0.01)


def test_an_export_from_transformers_gives_logits(tmp_path):
    logits = table(300, [-9, 2] + [-9] * 78, filler=[-9] * 80)
    logits[1, 0] = nan
    path = save(tmp_path / "model.onnx", {"logits": logits, "pred_boxes": table(300, FRACTIONS, filler=QUERY)})
    found = load_base(path, ["bicycle"]).published.detect(RED)
    assert found.scores.tolist() == [pytest.approx(0.881, abs=0.001)]
    assert found.boxes[0] == pytest.approx(STRETCHED, abs=0.01)


@pytest.mark.parametrize(
    ("outputs", "options", "names", "message"),
    [
        ({"out": [nan] * 1000}, {}, "", r"none of the layouts.*takes images \[1,3,64,64\], and gives out \[1,1000\]"),
        (LAYOUTS["yolov8"][0], {"shape": (1, 64, 64, 3)}, "", r"takes images \[1,64,64,3\]"),
        (LAYOUTS["yolov8"][0], {"metadata": NAMES | {"task": "obb"}}, "", "none of the layouts"),
        (LAYOUTS["yolo26"][0], {}, "#car,person", "none of the layouts"),
        (LAYOUTS["yolov8"][0], {}, "", "doesn't name its 3 classes: list them in order under base_classes"),
        (LAYOUTS["rt-detr, by its authors"][0], {"sizes": True}, "", "doesn't name its classes"),
        (LAYOUTS["yolov8"][0], {}, "#car,person", "has 3 classes, but 2 are named"),
    ],
)
def test_what_could_be_misread_is_refused(outputs, options, names, message, tmp_path):
    with pytest.raises(InputError, match=message):
        open_base(save(tmp_path / "model.onnx", outputs, **options) + names)


def test_class_names_from_the_configuration_are_kept_with_the_run(tmp_path):
    path = save(tmp_path / "model.onnx", LAYOUTS["yolov8"][0])
    (tmp_path / "site.yaml").write_text("base_classes: [Car, ' Person', dog]")
    base, classes = choose_model(load_settings(tmp_path / "site.yaml", base=path), None)
    assert open_base(base).labels == ["car", "person", "dog"]
    manifest = Manifest(format=4, base=base, classes=classes)
    for settings in load_settings(None), load_settings(None, base=path), load_settings(tmp_path / "site.yaml"):
        assert choose_model(settings, manifest) == (base, ["person"])
    with pytest.raises(InputError, match="use a new run folder"):
        choose_model(load_settings(None, base_classes="person,car,dog"), manifest)


def test_both_looks_of_a_trained_yolox_find_the_same_people(shared):
    frame = next(iter(Recording(shared / "scenes" / "campus-day" / "heldout.mp4")))
    base = load_base(str(shared / "peers" / "yolox_nano.onnx"), ["person"])
    first, second = base.published.detect(frame).above(0.7), base.second_look.detect(frame)
    assert len(first) >= 3
    assert all(covers(second, box) for box in first.boxes)


@pytest.mark.parametrize(("size", "zoom"), [((320, 240), 0.6), ((640, 480), 1 / 1.2)])
def test_a_function_gets_a_second_look_at_another_scale_in_a_picture_of_the_usual_size(size, zoom):
    image, widths = np.zeros((size[1], size[0], 3), np.uint8), []
    image[40:140, 30:90] = 255

    def find_white(picture):
        assert picture.shape == image.shape
        rows, columns = np.nonzero(picture[..., 0] > 200)
        widths.append(np.ptp(columns) + 1)
        return [Detection("person", 1, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))]

    found = with_second_look(OwnDetector(find_white, ["person"])).second_look.detect(Frame(image, size))
    assert widths == [pytest.approx(60 * zoom, abs=2)]
    assert found.boxes[0] == pytest.approx((30, 40, 90, 140), abs=2)
