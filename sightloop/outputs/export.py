"""Writing what a run has learned in forms that other programs read."""

import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightloop.core.batch import Batch
from sightloop.core.boxes import as_boxes, iou, rescale
from sightloop.core.coco import coco_json
from sightloop.core.deployment import THRESHOLD
from sightloop.core.errors import InputError, SightloopError
from sightloop.core.pictures import compress, decompress, resize, size_of
from sightloop.core.types import Checkpoint, Frame, Region, Size
from sightloop.models.bases.base import open_trainable
from sightloop.models.specialist.detector import Specialist
from sightloop.serving import view
from sightloop.serving.background import stored_background
from sightloop.storage.buffer import ReplayBuffer
from sightloop.storage.history import History
from sightloop.storage.run import Camera, Run
from sightloop.storage.versions import ModelStore


def export_to(folder: Path, what: str, run: Run, camera: Camera, version: int | None) -> str:
    """The folder appears whole or not at all. Returns words for what it holds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} isn't empty; give a new or empty folder")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.absolute().parent, prefix=".sightloop-") as scratch:
        partial = Path(scratch, "export")
        partial.mkdir(mode=0o700)
        if what == "labels":
            done = _labels(partial, run, camera)
        else:
            version, checkpoint = _chosen(run, camera, "specialist" if what == "onnx" else "finetune", version)
            done = (
                _onnx(partial, run, camera, version, checkpoint) if what == "onnx" else _finetuned(partial, checkpoint)
            )
            done = f"v{version}, {done}"
        partial.replace(folder)
    return f"{folder}: {done}"


def _chosen(run: Run, camera: Camera, method: str, version: int | None) -> tuple[int, Checkpoint]:
    store, serving = ModelStore(run, camera), History(run, camera).serving()
    if version and version not in store.versions():
        raise InputError(f"v{version} isn't stored; there are: {store.versions()}")
    for each in [version] if version else filter(None, (serving.best.version, serving.fast.version)):
        checkpoint = store.load(each)
        if checkpoint.method == method:
            return each, checkpoint
    what = f"v{version} isn't" if version else "no serving version is"
    raise InputError(f"{what} from --method {method}; `sightloop versions` lists them, and --version picks one")


def _onnx(folder: Path, run: Run, camera: Camera, version: int, checkpoint: Checkpoint) -> str:
    from sightloop.models.specialist.onnx_export import write_onnx

    buffer = ReplayBuffer(run, camera)
    if not (background := stored_background(run, camera)):
        raise InputError("the camera's background has been erased; watch or replay it for a little first")
    write_onnx(checkpoint, background.image, folder / "model.onnx", folder / "two-inputs.onnx")
    place = view.find_view(background.thumbnail, checkpoint.views)
    thresholds = [THRESHOLD] * len(run.classes)
    for swap in History(run, camera).swaps():
        for policy in swap.deployment.best, swap.deployment.fast:
            if policy.version == version and place is not None and set(policy.shares) == {1}:  # It served alone.
                thresholds = [each.threshold for each in policy.views[place]]
    width, height = checkpoint.settings["size"]
    (folder / "background.jpg").write_bytes(compress(resize(background.image, (width, height)), 98))
    about = {"version": version, "width": width, "height": height, "classes": run.classes, "thresholds": thresholds}
    (folder / "model.json").write_text(json.dumps(about, indent=2))
    batches = buffer.read([entry for entry in buffer.entries() if entry.objects][-1:])
    return f"as ONNX. {_check(folder / 'model.onnx', checkpoint, background.image, batches)}"


def _check(path: Path, checkpoint: Checkpoint, background: np.ndarray, batches: list[Batch]) -> str:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(3)
    session, own, agreed = onnxruntime.InferenceSession(path), Specialist(checkpoint), list[bool]()
    for example in (example for batch in batches for example in batch.examples):
        image = resize(decompress(example.jpeg), own.size)
        boxes, scores, classes = session.run(None, {"image": image})
        found = own.detect(Frame(image, (1000, 1000)), background).above(THRESHOLD)
        alike = (iou(found.boxes, 1000 * boxes) > 0.8) & (abs(found.scores[:, None] - scores) < 0.1)
        agreed += (alike & (found.classes[:, None] == classes)).any(axis=1).tolist()
    if sum(agreed) < 0.9 * len(agreed):
        raise SightloopError(
            f"onnxruntime gives only {sum(agreed)} of our {len(agreed)} boxes, so nothing was exported"
        )
    if not agreed:
        return "The buffer held no objects to check it on."
    return f"onnxruntime gives {sum(agreed)} of our {len(agreed)} boxes on the latest buffered frames."


def _finetuned(folder: Path, checkpoint: Checkpoint) -> str:
    model = open_trainable(checkpoint.settings["base"])
    return model.save(folder, checkpoint.settings["zoom"], checkpoint.weights)


def _labels(folder: Path, run: Run, camera: Camera) -> str:
    buffer = ReplayBuffer(run, camera)
    if not (entries := buffer.entries()):
        raise InputError(f"the buffer of {camera.name} is empty")
    (folder / "images").mkdir()

    def images() -> Iterator[tuple[int, str, Size, list[Region]]]:
        examples = (example for entry in entries for batch in buffer.read([entry]) for example in batch.examples)
        for id, example in enumerate(examples):
            name = f"images/{id:06d}.jpg"
            (folder / name).write_bytes(example.jpeg)
            size, regions = size_of(decompress(example.jpeg)), [each for each in example.regions if each.label != 0]
            boxes = rescale(as_boxes(each.box for each in regions), example.size, size).tolist()
            yield id, name, size, [replace(each, box=tuple(box)) for each, box in zip(regions, boxes, strict=True)]

    (folder / "labels.json").write_bytes(
        coco_json(f"Model-labelled by sightloop: {camera.name}", images(), run.classes)
    )
    return f"{len(list((folder / 'images').iterdir()))} pictures, and their mined labels in labels.json"
