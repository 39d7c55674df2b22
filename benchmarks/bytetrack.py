"""Scores our tracks, and ByteTrack's on a peer's boxes, with the package `trackers`, in an environment of its own.

Its arguments are the true tracks, our tracks, and a JSON list of each frame's boxes and scores. It needs another
OpenCV than ours.

    python -m venv /tmp/trackers && /tmp/trackers/bin/pip install trackers
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import supervision
from trackers import ByteTrackTracker
from trackers.eval import evaluate_mot_sequence

FPS = 7


def bytetrack_rows(frames, **options):
    tracker = ByteTrackTracker(frame_rate=FPS, **options)
    for number, found in enumerate(frames, 1):
        boxes, scores = np.reshape([box for box, _ in found], (-1, 4)), np.array([score for _, score in found])
        corners, kept = np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]], scores >= 0.1
        tracked = tracker.update(supervision.Detections(corners[kept], confidence=scores[kept]))
        for (left, top, right, bottom), id in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            if id >= 0:
                yield f"{number},{id + 1},{left},{top},{right - left},{bottom - top},1,-1,-1,-1\n"


def print_scores(name, truth, tracks):
    scores = evaluate_mot_sequence(truth, tracks, metrics=["CLEAR", "HOTA", "Identity"])
    print(f"| {name} | {100 * scores.Identity.IDF1:.1f} | {100 * scores.HOTA.HOTA:.1f} | {scores.CLEAR.IDSW} |")


def main():
    truth, ours, peers = map(Path, sys.argv[1:])
    print("| tracker | IDF1 | HOTA | identity switches |\n| --- | --- | --- | --- |")
    print_scores("sightloop, `fast`", truth, ours)
    lower = {"track_activation_threshold": 0.5, "high_conf_det_threshold": 0.4, "lost_track_buffer": 60}
    for name, options in ("as it comes", {}), ("with lower thresholds and more patience", lower):
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            file.writelines(bytetrack_rows(json.loads(peers.read_text()), **options))
            file.flush()
            print_scores(f"ByteTrack on YOLOX-Nano, {name}", truth, file.name)


if __name__ == "__main__":
    main()
