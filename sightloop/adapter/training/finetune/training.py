"""The loop that fine-tunes any family of base, from the base's own weights or from where the last round left them."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch.utils._pytree import tree_map

from sightloop.adapter.training import TrainingJob
from sightloop.adapter.training.finetune.adversary import Adversary
from sightloop.adapter.training.finetune.pictures import NUDGE, Picture, draw
from sightloop.adapter.training.finetune.proposals import ProposalStudent
from sightloop.adapter.training.finetune.queries import QueryStudent
from sightloop.adapter.training.finetune.student import Student
from sightloop.adapter.training.gpu_sharing import training_round, training_step
from sightloop.adapter.training.stills import Stills
from sightloop.core.batch import Example
from sightloop.core.precision import average_precision
from sightloop.core.types import Checkpoint, Size
from sightloop.models.bases.base import open_trainable
from sightloop.models.bases.huggingface import HuggingFace
from sightloop.models.mixed_precision import quick_dtype
from sightloop.models.weights import load_weights

_CPU_BATCH, _GPU_BATCH = 1, 8
_CPU_PIXELS, _GPU_PIXELS = 75e6, 3000e6
"""Of the camera's pictures, in an ordinary round."""
_RIVALS_RATE = 1e-3
_LARGE_ERROR = 30
"""Points of AP50 on mined labels."""
_MOST_STEPS = 400
_MOST_DRAWING_THREADS = 3
_MOST_ENLARGEMENT = 2
"""Beyond this, a larger input shows no more and only costs more."""


def train_finetune(job: TrainingJob, progress: Callable[[float], None]) -> Checkpoint:
    with training_round(job.device):
        return _train(job, progress)


def _train(job: TrainingJob, progress: Callable[[float], None]) -> Checkpoint:
    torch.manual_seed(job.seed)
    examples = [example for batch in job.batches for example in batch.examples]
    student, zoom = _student(job, examples[-1].size)
    trained = {name: each for name, each in student.network.named_parameters() if each.requires_grad}
    published = {name: each.detach().to("cpu", copy=True) for name, each in trained.items()}
    earlier = job.previous.weights if job.previous else {}
    load_weights(student.network, earlier)

    device = job.device
    batch, pixels = (_CPU_BATCH, _CPU_PIXELS) if device == "cpu" else (_GPU_BATCH, _GPU_PIXELS)
    steps = min(pixels / (batch * student.canvas[0] * student.canvas[1]), _MOST_STEPS)
    steps = max(round(steps * job.effort), 1)
    pools: list[Sequence[Example] | Stills] = [job.source, examples] if job.source else [examples]
    reach = _reach(examples, len(job.classes)) if job.mined and not job.source else 1
    # Queries are tied to places, so what they must learn anew they must be shown where nobody has walked yet.
    roam = 0.3 if isinstance(student, QueryStudent) and reach > 0.5 else NUDGE
    pictures = _pictures(pools, student.canvas, roam, batch, job.seed, device)
    stepper = _Stepper(student, job.adversary, batch, device)
    for step in range(steps):
        batches = [next(pictures) for _ in pools]
        with training_step(device):
            stepper.step(batches, min((step + 1) / 10, 1, 1.4 * (1 - step / steps)))
        progress((step + 1) / steps)

    moved = {name: each.detach().cpu() for name, each in trained.items() if each.grad is not None}
    weights = {name: published[name].lerp(each, reach).contiguous().numpy() for name, each in moved.items()}
    settings = {"base": job.base, "classes": list(job.classes), "zoom": zoom}
    return Checkpoint("finetune", {**earlier, **weights}, settings)


def _reach(examples: Sequence[Example], classes: int) -> float:
    """How much of the way from the base to keep. A base that is nearly right has more to lose than to learn."""
    looked = [(example.regions, example.base) for example in examples if example.base is not None]
    ap50 = average_precision([regions for regions, _ in looked], [found for _, found in looked], classes).ap50
    return float(np.clip((100 - np.nanmin([*ap50, 100])) / _LARGE_ERROR, 0.1, 1))


def _student(job: TrainingJob, frame: Size) -> tuple[Student, float]:
    base = open_trainable(job.base)
    zoom = min(round(_MOST_ENLARGEMENT * min(frame) / min(base.input_size(frame)), 2), 1.0)
    if isinstance(base, HuggingFace):
        return QueryStudent(base, job.classes, frame, zoom, job.device), zoom
    return ProposalStudent(base, job.classes, frame, zoom, job.device), zoom


def _pictures(
    pools: list[Sequence[Example] | Stills], canvas: Size, roam: float, batch: int, seed: int, device: str
) -> Iterator[list[Picture]]:
    """A batch from each pool in turn, prepared ahead on other threads so that a GPU needn't wait."""

    def prepare(number: int) -> list[Picture]:
        pictures = [draw(pools[number % len(pools)], canvas, [seed, number, at], roam) for at in range(batch)]
        if torch.device(device).type != "cuda":
            return pictures
        return tree_map(torch.Tensor.pin_memory, pictures)

    threads = min(batch, _MOST_DRAWING_THREADS)
    with ThreadPoolExecutor(threads) as executor:
        ahead = deque(executor.submit(prepare, number) for number in range(threads))
        for number in itertools.count(threads):
            ahead.append(executor.submit(prepare, number))
            yield tree_map(lambda tensor: tensor.to(device, non_blocking=True), ahead.popleft().result())


class _Stepper:
    def __init__(self, student: Student, adversary: str | None, batch: int, device: str) -> None:
        self._student, self._at_once = student, batch
        self._adversary, self._parameters = None, [each for each in student.network.parameters() if each.requires_grad]
        if adversary:
            assert isinstance(student, ProposalStudent)
            hidden = student.network.roi_heads.box_predictor.cls_score.in_features if adversary == "da-im-roi" else None
            self._adversary = Adversary(student.network.backbone.out_channels, hidden).to(device)
            self._parameters += self._adversary.parameters()
        # Adam would give the reversed gradient full-sized steps however small its weight, so the rivals keep to SGD.
        self._optimiser: torch.optim.Optimizer = (
            torch.optim.SGD(self._parameters, _RIVALS_RATE, momentum=0.9)
            if adversary
            else torch.optim.AdamW(self._parameters, student.rate, weight_decay=0, fused=True)
        )
        self._scaler = torch.amp.GradScaler(torch.device(device).type, enabled=quick_dtype(device) == torch.float16)

    def step(self, batches: list[list[Picture]], pace: float) -> None:
        """The last batch is the camera's, and any before it the source's. Their gradients add up."""
        while not self._accumulate(batches):
            self._at_once //= 2
            torch.cuda.empty_cache()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self._parameters, 1)
        self._optimiser.param_groups[0]["lr"] = self._optimiser.defaults["lr"] * pace
        self._scaler.step(self._optimiser)
        self._scaler.update()

    def _accumulate(self, batches: list[list[Picture]]) -> bool:
        """False if memory ran out, and smaller parts might fit."""
        self._optimiser.zero_grad()
        try:
            for batch in batches:
                for start in range(0, len(batch), self._at_once):
                    part, is_target = batch[start : start + self._at_once], batch is batches[-1]
                    outcome = self._student.learn(part)
                    loss = outcome.loss
                    if self._adversary:
                        # The camera's labels then only balance the regions that are sampled.
                        loss = self._adversary(outcome, is_target) + (0 if is_target else loss)
                    self._scaler.scale(loss * len(part) / len(batch)).backward()
        except torch.OutOfMemoryError:
            if self._at_once == 1:
                raise
            return False
        return True
