"""Teaching a Hugging Face detector, whose queries are matched one to one with objects."""

from collections.abc import Sequence

import torch
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_convert, generalized_box_iou, generalized_box_iou_loss

from sightloop.adapter.methods.finetune.losses import Head, within
from sightloop.adapter.methods.finetune.pictures import Picture
from sightloop.adapter.methods.finetune.student import Outcome, choose_trained
from sightloop.models.huggingface import HuggingFace, proportions_of
from sightloop.models.huggingface_network import build_network
from sightloop.models.mixed_precision import autocast, pin_precision
from sightloop.models.runtime import device
from sightloop.types import Size

_BACKGROUND_WEIGHT = 0.1
"""DETR's own, for a softmax head."""


class QueryStudent:
    rate = 5e-5

    def __init__(self, base: HuggingFace, classes: Sequence[str], frame: Size, zoom: float) -> None:
        (self.network, self.canvas), (self._base, _) = (
            build_network(base.folder, proportions_of(frame), zoom) for _ in range(2)
        )
        for network in self.network, self._base.requires_grad_(False):
            network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
            for name, module in network.named_modules():
                if "bbox" in name and isinstance(module, torch.nn.Linear):
                    pin_precision(module, mixed=False)
        # A family with no separate backbone, such as YOLOS, has only its embeddings frozen.
        name, backbone = next(
            pair for pair in self.network.named_modules() if pair[0].endswith((".backbone", ".embeddings"))
        )
        if choose_trained(self.network, backbone):
            self._base.set_submodule(name, backbone)
        with torch.no_grad():
            logits, _ = self._base(torch.zeros(1, 3, *self.canvas[::-1], device=device()))
        self._head = Head(base.labels, classes, softmax=logits.shape[2] > len(base.labels))

    def learn(self, pictures: Sequence[Picture]) -> Outcome:
        images = torch.stack([picture.image for picture in pictures]).permute(0, 3, 1, 2).float()
        with autocast():
            outputs = self.network(images)
            outputs += self._base(images) if self._head.has_others else outputs
        losses = [self._loss(picture, *(each[at].float() for each in outputs)) for at, picture in enumerate(pictures)]
        return Outcome(torch.stack(losses).mean())

    def _loss(
        self, picture: Picture, logits: torch.Tensor, placed: torch.Tensor, base: torch.Tensor, was: torch.Tensor
    ) -> torch.Tensor:
        scale, boxes = placed.new_tensor(self.canvas * 2), _corners(placed)
        truth = picture.boxes / scale
        with torch.no_grad():
            cost = 5 * torch.cdist(placed, _centred(truth), p=1) - 2 * generalized_box_iou(boxes, truth)
            cost -= self._head.odds(logits).sigmoid()[:, picture.classes]
            queries, objects = linear_sum_assignment(cost.nan_to_num().cpu())
        classes, labels = picture.classes.new_zeros(len(logits)), logits.new_zeros(len(logits))
        classes[queries], labels[queries] = picture.classes[objects], picture.labels[objects]
        weights = _BACKGROUND_WEIGHT * ~within(boxes, picture.ignored / scale)
        weights[queries] = 1
        scoring = (self._head.entropy(logits, classes, labels) * weights).sum() / weights.sum().clamp(min=1)
        loss = scoring + _misplacement(placed[queries], _centred(truth[objects])).sum() / max(len(objects), 1)
        if not self._head.has_others:
            return loss
        # Some families choose their queries anew for each picture, so the two copies' are paired by place.
        with torch.no_grad():
            others = self._head.otherness(base).amax(1)
            cost = (torch.cdist(placed, was, p=1) + (labels > 0)[:, None]) * (others + 0.01)
            own, theirs = linear_sum_assignment(cost.nan_to_num().cpu())
            free, others = (labels[own] == 0), others[theirs]
        drift = self._head.drift(logits[own], base[theirs]) * (others + _BACKGROUND_WEIGHT)
        moved = _misplacement(placed[own], was[theirs]) * others
        return loss + ((drift + moved) * free).sum() / (others + _BACKGROUND_WEIGHT).sum()


def _misplacement(placed: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return 5 * (placed - truth).abs().sum(1) + 2 * generalized_box_iou_loss(_corners(placed), _corners(truth))


def _corners(boxes: torch.Tensor) -> torch.Tensor:
    return box_convert(boxes, "cxcywh", "xyxy")


def _centred(boxes: torch.Tensor) -> torch.Tensor:
    return box_convert(boxes, "xyxy", "cxcywh")
