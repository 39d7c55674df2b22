"""The options that several commands take."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from sightloop.core.tiers import Tier


def _set_verbose(verbose: bool) -> None:
    if verbose:
        logging.getLogger("sightloop").setLevel(logging.DEBUG)


RunFolder = Annotated[Path, Option("--run", metavar="DIR", help="The run's folder.")]
AnyRun = Annotated[Path | None, Option("--run", metavar="DIR", help="The run to use. Without one, the base serves.")]
Classes = Annotated[str | None, Option(help="Names, with commas between. By default the run's, else person.")]
HeldOut = Annotated[str | None, Option(metavar="CLIP", help="A clip to measure AP on. It is never learned from.")]
Labels = Annotated[
    str | None,
    Option(metavar="FILE", help="The held-out clip's labels, as COCO, MOTChallenge, CVAT XML, or a YOLO folder."),
]
Config = Annotated[Path | None, Option(metavar="FILE", help="Settings in YAML. Options override them.")]
Method = Annotated[str | None, Option(help="What to train: specialist, finetune or manifold, with commas between.")]
BaseName = Annotated[str | None, Option("--base", help="The generic detector: a hub id, a folder or a file.")]
Effort = Annotated[float | None, Option(help="Scales the training steps of every round. By default 1.")]
Device = Annotated[str | None, Option(help="auto, cpu, cuda, or cuda:N for one GPU. By default auto.")]
Source = Annotated[str | None, Option(metavar="LABELS.json", help="Labelled images, for finetune and manifold.")]
TierName = Annotated[Tier, Option("--tier", help="The trade of cost against accuracy.")]
CameraName = Annotated[str | None, Option("--camera", metavar="NAME", help="Which of the run's cameras is meant.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Verbose = Annotated[bool, Option("--verbose", callback=_set_verbose, help="Say what each step does, and its time.")]
Duration = Annotated[float | None, Option(metavar="SECONDS", min=0, help="Stop after this long.")]
Dashboard = Annotated[str | None, Option(metavar="HOST:PORT", help="Where the dashboard listens, or `off`.")]
KeyFile = Annotated[Path | None, Option("--keys", metavar="FILE", help="This machine's, from `sightloop keys`.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the cameras over this Ray cluster.")]
