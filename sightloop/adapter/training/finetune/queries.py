"""Teaching a Hugging Face detector, whose queries are matched one to one with objects."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_convert, generalized_box_iou, generalized_box_iou_loss

from sightloop.adapter.training.finetune.losses import Head, within
from sightloop.adapter.training.finetune.pictures import Picture
from sightloop.adapter.training.finetune.student import Outcome, choose_trained
from sightloop.core.types import Size
from sightloop.models.bases.huggingface import HuggingFace, proportions_of
from sightloop.models.bases.huggingface_network import build_network
from sightloop.models.folding import fold_batch_norms
from sightloop.models.mixed_precision import autocast, pin_box_heads, quick_dtype

_BACKGROUND_WEIGHT = 0.1
"""DETR's own, for a softmax head."""


class _Targets(NamedTuple):
    """What each query is taught. For a batch, the pictures come first in each shape."""

    classes: torch.Tensor
    labels: torch.Tensor
    """0 for a query that has no object."""
    weights: torch.Tensor
    boxes: torch.Tensor
    """(queries, 4): its object's centre and sides, or its own box if it has none."""
    partners: torch.Tensor
    """The position of the base's query that it is held to."""


class QueryStudent:
    rate = 5e-5

    def __init__(self, base: HuggingFace, classes: Sequence[str], frame: Size, zoom: float, device: str) -> None:
        self._device = device
        (self.network, self.canvas), (self._base, _) = (
            build_network(base.folder, proportions_of(frame), zoom) for _ in range(2)
        )
        for network in self.network, self._base.requires_grad_(False):
            network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            pin_box_heads(network, device)
        # A family with no separate backbone, such as YOLOS, has only its embeddings frozen.
        name, backbone = next(
            pair for pair in self.network.named_modules() if pair[0].endswith((".backbone", ".embeddings"))
        )
        if choose_trained(self.network, backbone, device):
            self._base.set_submodule(name, backbone)
        blank = torch.zeros(1, 3, *self.canvas[::-1]).to(device)
        if device != "cpu":
            fold_batch_norms(self.network, blank)
            fold_batch_norms(self._base, blank)
        with torch.no_grad():
            logits, _ = self._base(blank)
        self._head = Head(base.labels, classes, softmax=logits.shape[2] > len(base.labels))

    def learn(self, pictures: Sequence[Picture]) -> Outcome:
        images = torch.stack([picture.image for picture in pictures]).permute(0, 3, 1, 2).float()
        with autocast(self._device, quick_dtype(self._device)):
            outputs = self.network(images)
            outputs += self._base(images) if self._head.has_others else outputs
        return Outcome(self._loss(pictures, *(output.float() for output in outputs)).mean())

    def _loss(
        self,
        pictures: Sequence[Picture],
        logits: torch.Tensor,
        placed: torch.Tensor,
        base_logits: torch.Tensor,
        base_placed: torch.Tensor,
    ) -> torch.Tensor:
        """For each picture. The others are (pictures, queries, ...), and are worked on all at once."""
        head, shape = self._head, logits.shape[:2]
        with torch.no_grad():
            scores = head.odds(logits.flatten(0, 1)).sigmoid().unflatten(0, shape)
            others = head.otherness(base_logits.flatten(0, 1)).amax(1).view(shape)
            on_cpu = [each.cpu() for each in (scores, placed, base_placed, others)]
            matches = map(self._match, pictures, *on_cpu, strict=True)
            targets = _Targets(*(torch.stack(parts).to(self._device) for parts in zip(*matches, strict=True)))

        entropy = head.entropy(logits.flatten(0, 1), targets.classes.flatten(), targets.labels.flatten()).view(shape)
        has_object = targets.labels > 0
        loss = (entropy * targets.weights).sum(1) / targets.weights.sum(1).clamp(min=1)
        loss = loss + (_misplacement(placed, targets.boxes) * has_object).sum(1) / has_object.sum(1).clamp(min=1)
        if not head.has_others:
            return loss

        others = others.gather(1, targets.partners)
        base_logits = base_logits.take_along_dim(targets.partners[..., None], 1)
        base_placed = base_placed.take_along_dim(targets.partners[..., None], 1)
        drift = head.drift(logits.flatten(0, 1), base_logits.flatten(0, 1)).view(shape) * (others + _BACKGROUND_WEIGHT)
        moved = _misplacement(placed, base_placed) * others
        return loss + ((drift + moved) * ~has_object).sum(1) / (others + _BACKGROUND_WEIGHT).sum(1)

    def _match(
        self,
        picture: Picture,
        scores: torch.Tensor,
        placed: torch.Tensor,
        base_placed: torch.Tensor,
        others: torch.Tensor,
    ) -> _Targets:
        """For one picture, on the CPU. `others` is how sure each of the base's queries is of some other class."""
        scale, boxes = placed.new_tensor(self.canvas * 2), _corners(placed)
        truth, true_classes = picture.boxes.cpu() / scale, picture.classes.cpu()
        cost = 5 * torch.cdist(placed, _centred(truth), p=1) - 2 * generalized_box_iou(boxes, truth)
        queries, objects = linear_sum_assignment((cost - scores[:, true_classes]).nan_to_num())

        classes, labels, wanted = true_classes.new_zeros(len(placed)), placed.new_zeros(len(placed)), placed.clone()
        classes[queries] = true_classes[objects]
        labels[queries] = picture.labels.cpu()[objects]
        wanted[queries] = _centred(truth[objects])
        weights = _BACKGROUND_WEIGHT * ~within(boxes, picture.ignored.cpu() / scale)
        weights[queries] = 1
        # Some families choose their queries anew for each picture, so the two copies' are paired by place.
        cost = (torch.cdist(placed, base_placed, p=1) + (labels > 0)[:, None]) * (others + 0.01)
        _, partners = linear_sum_assignment(cost.nan_to_num())
        return _Targets(classes, labels, weights, wanted, torch.from_numpy(partners))


def _misplacement(placed: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return 5 * (placed - truth).abs().sum(-1) + 2 * generalized_box_iou_loss(_corners(placed), _corners(truth))


def _corners(boxes: torch.Tensor) -> torch.Tensor:
    return box_convert(boxes, "cxcywh", "xyxy")


def _centred(boxes: torch.Tensor) -> torch.Tensor:
    return box_convert(boxes, "xyxy", "cxcywh")
