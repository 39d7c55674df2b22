"""For how much of its time in view each tier reports one hard object, after `replay` on the same recording."""

from dataclasses import dataclass

import numpy as np

import sightloop
from benchmarks import commands
from benchmarks.scene import parser
from sightloop.stream.recording import Recording


@dataclass(frozen=True)
class HardObject:
    name: str
    seconds: tuple[float, float]
    area: tuple[float, float, float, float]
    """In which the centre of its box lies, in fractions of the picture. This and the times are model-labelled."""


OBJECTS = {
    "infrared-yard": HardObject("person", (52, 73), (0.56, 0.28, 0.63, 0.42)),
    "shop-door": HardObject("person", (61, 65), (0.13, 0.55, 0.37, 0.92)),
    "junction": HardObject("vehicle", (8, 30), (0.64, 0.42, 0.72, 0.5)),
}
SAMPLES = 24


def share_reported(run, tier, video, wanted):
    model, (start, end) = sightloop.load(run, tier=tier), wanted.seconds
    due, reported = start, []
    for frame in Recording(video):
        if due <= frame.time < end:
            due += (end - start) / SAMPLES
            boxes = np.reshape([found.box for found in model.detect(frame.image, frame.time)], (-1, 2, 2))
            centres = boxes.mean(axis=1) / frame.image.shape[1::-1]
            reported.append(((centres > wanted.area[:2]) & (centres < wanted.area[2:])).all(axis=1).any())
    return np.mean(reported)


def main():
    options = parser(__doc__)
    options.add_argument("--recordings", nargs="+", default=list(OBJECTS), choices=OBJECTS)
    arguments = options.parse_args()
    print("| recording | base | best | fast |\n| --- | --- | --- | --- |")
    for name in arguments.recordings:
        video, run = arguments.shared / "scenes" / "unlabelled" / f"{name}.mp4", arguments.runs / name
        commands.sightloop("replay", video, "--run", run, "--classes", OBJECTS[name].name)
        shares = [share_reported(run, tier, video, OBJECTS[name]) for tier in ("base", "best", "fast")]
        print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
