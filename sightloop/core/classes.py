"""Matching wanted classes to a model's or a label file's own, by name."""

import difflib
from collections.abc import Sequence

from sightloop.core.errors import InputError

CLASS_GROUPS = {"vehicle": ("car", "bus", "truck")}
COCO_CLASSES = (
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant",
    "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard",
    "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange", "broccoli",
    "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant", "bed", "dining table", "toilet",
    "tv", "laptop", "mouse", "remote", "keyboard", "cell phone", "microwave", "oven", "toaster", "sink",
    "refrigerator", "book", "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush",
)  # fmt: skip
_OTHER_SPELLINGS = {
    "aeroplane": "airplane",
    "cellphone": "cell phone",
    "diningtable": "dining table",
    "lorry": "truck",
    "motorbike": "motorcycle",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}
"""Mostly Pascal VOC's, which Darknet and some hub models keep."""


def usual_name(name: str) -> str:
    """For comparing two names of a class."""
    plain = name.strip().lower().replace("_", " ")
    return _OTHER_SPELLINGS.get(plain, plain)


def class_members(labels: Sequence[str], classes: Sequence[str], model: str = "the base") -> list[list[int]]:
    """For each wanted class, the model's outputs that count as it."""
    members, usual_labels = [], list(map(usual_name, labels))
    for name in classes:
        names = (usual_name(name),) if usual_name(name) in usual_labels else CLASS_GROUPS.get(name, ())
        members.append([position for position, label in enumerate(usual_labels) if label in names])
        if not members[-1]:
            groups = {group for group, parts in CLASS_GROUPS.items() if set(parts) & set(labels)}
            known = sorted({*labels, *groups} - {"n/a"})
            near = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean '{near[0]}'?" if near else ""
            raise InputError(f"{model} has no class '{name}'.{hint} It knows: {', '.join(known)}")
    return members
