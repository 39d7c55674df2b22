"""Teaching a Faster R-CNN. A foreground region takes its box's soft label, and only the classification loss changes."""

from collections.abc import Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, smooth_l1_loss
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import box_iou

from sightloop.adapter.training.finetune.losses import Head, within
from sightloop.adapter.training.finetune.pictures import Picture
from sightloop.adapter.training.finetune.student import Outcome, choose_trained
from sightloop.core.types import Size
from sightloop.models.bases.faster_rcnn import FasterRcnn

REGIONS = 64
"""Sampled from each picture, at most a quarter of them foreground."""


class ProposalStudent:
    rate = 1e-4

    def __init__(self, base: FasterRcnn, classes: Sequence[str], frame: Size, zoom: float, device: str) -> None:
        self.network, self._head = base.network(zoom, device), Head(base.labels, classes, softmax=True, summed=False)
        self._base = base.network(zoom, device).requires_grad_(False) if self._head.has_others else None
        if choose_trained(self.network, self.network.backbone.body, device) and self._base:
            self._base.backbone.body = self.network.backbone.body
        # In training it proposes 2,000 regions. Background drawn from only its best few would be the objects that the
        # labels missed.
        self.network.rpn.train()
        self.network.roi_heads.fg_bg_sampler.batch_size_per_image = REGIONS
        width, height = base.input_size(frame)
        self.canvas = self.network.transform.fixed_size = round(width * zoom), round(height * zoom)

    def learn(self, pictures: Sequence[Picture]) -> Outcome:
        network, rpn = self.network, self.network.rpn
        images, _ = network.transform([picture.image.permute(2, 0, 1) / 255 for picture in pictures])
        pixels = images.tensors.contiguous(memory_format=torch.channels_last)
        features = network.backbone(pixels)
        maps = list(features.values())
        scores, shifts = rpn.head(maps)
        anchors, counts = rpn.anchor_generator(images, maps), [each[0].numel() for each in scores]
        scores, shifts = concat_box_prediction_layers(scores, shifts)
        decoded = rpn.box_coder.decode(shifts.detach(), anchors).view(len(pictures), -1, 4)
        proposals, _ = rpn.filter_proposals(decoded, scores, images.image_sizes, counts)

        base_features = self._base.backbone(pixels) if self._base else None
        base_scores = None
        if self._base and base_features:
            base_scores, _ = concat_box_prediction_layers(*self._base.rpn.head(list(base_features.values())))
        loss = self._proposal_loss(pictures, anchors, scores, shifts, base_scores)

        regions, classes, labels, moves = zip(*map(self._sample, pictures, proposals, strict=True), strict=True)
        pooled = network.roi_heads.box_roi_pool(features, list(regions), images.image_sizes)
        hidden = network.roi_heads.box_head(pooled)
        logits, deltas = network.roi_heads.box_predictor(hidden)
        loss += self._region_loss(logits, deltas, torch.cat(classes), torch.cat(labels), torch.cat(moves))
        if self._base:
            heads = self._base.roi_heads
            base, was = heads.box_predictor(
                heads.box_head(heads.box_roi_pool(base_features, list(regions), images.image_sizes))
            )
            moved = (deltas - was).abs().view(*logits.shape, 4).sum(2) * self._head.otherness(base)
            loss += (self._head.drift(logits, base) + moved.sum(1)).mean()
        return Outcome(loss, maps, hidden.split([len(each) for each in regions]))

    def _proposal_loss(
        self,
        pictures: Sequence[Picture],
        anchors: list[torch.Tensor],
        scores: torch.Tensor,
        shifts: torch.Tensor,
        base_scores: torch.Tensor | None,
    ) -> torch.Tensor:
        rpn = self.network.rpn
        labels, matched = rpn.assign_targets_to_anchors(anchors, [{"boxes": picture.boxes} for picture in pictures])
        for at, picture in enumerate(pictures):
            unknown = within(anchors[at], picture.ignored)
            if base_scores is not None:  # What the base proposes may be of a class that isn't labelled here.
                unknown |= base_scores.view(len(pictures), -1)[at] > 0
            labels[at][unknown & (labels[at] == 0)] = -1
        loss = torch.stack(rpn.compute_loss(scores, shifts, labels, rpn.box_coder.encode(matched, anchors))).sum()
        if base_scores is not None:
            sure = base_scores.sigmoid() * (base_scores > 0)
            held = binary_cross_entropy_with_logits(scores, sure, weight=sure, reduction="sum")
            loss += 0.1 * held / sure.sum().clamp(min=1)
        return loss

    def _sample(self, picture: Picture, proposals: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Regions, with the class, soft label and encoded box of the object that each shows. Background has label 0."""
        heads, regions = self.network.roi_heads, torch.cat([proposals, picture.boxes])
        # The last box stands for no object, so that a picture without any needs no other path.
        boxes = torch.cat([picture.boxes, regions.new_tensor([[-2, -2, -1, -1]])])
        overlap, owner = box_iou(regions, boxes).max(1)
        kinds = torch.where(overlap >= 0.5, 1, -within(regions, picture.ignored).long())
        (foreground,), (background,) = heads.fg_bg_sampler([kinds])
        chosen = (foreground | background).bool()
        owner = torch.where(kinds == 1, owner, -1)[chosen]
        classes, labels = (torch.cat([each, each.new_zeros(1)])[owner] for each in (picture.classes, picture.labels))
        return regions[chosen], classes, labels, heads.box_coder.encode_single(boxes[owner], regions[chosen])

    def _region_loss(
        self,
        logits: torch.Tensor,
        deltas: torch.Tensor,
        classes: torch.Tensor,
        labels: torch.Tensor,
        moves: torch.Tensor,
    ) -> torch.Tensor:
        rows = torch.nonzero(labels)[:, 0]
        own = deltas.view(*logits.shape, 4)[rows, self._head.likeliest(logits)[rows, classes[rows]]]
        placing = smooth_l1_loss(own, moves[rows], beta=1 / 9, reduction="sum")
        return (self._head.entropy(logits, classes, labels).sum() + placing) / max(len(labels), 1)
