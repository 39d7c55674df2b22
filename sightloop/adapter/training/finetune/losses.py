"""What a classification head is taught, whether it ends in a softmax or in sigmoids."""

from collections.abc import Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits, kl_div, one_hot
from torchvision.ops import box_area

from sightloop.core.classes import class_members


class Head:
    def __init__(self, labels: Sequence[str], classes: Sequence[str], softmax: bool, summed: bool = True) -> None:
        """After a softmax, a group such as `vehicle` is served with its members' `summed` score, or the highest."""
        self.members, self._softmax, self._summed = class_members(labels, classes), softmax, summed
        self._wanted = {position for group in self.members for position in group}
        self._others = [at for at, label in enumerate(labels) if at not in self._wanted and label != "n/a"]
        self.has_others = bool(self._others)
        """Whether the base knows classes that aren't being adapted."""

    def odds(self, logits: torch.Tensor) -> torch.Tensor:
        """(regions, wanted classes): the logit of the score that a detector gives."""
        if not self._softmax:
            return torch.stack([logits[:, group].amax(1) for group in self.members], 1)
        if not self._summed:
            best = self.likeliest(logits)
            rest = [logits.scatter(1, column[:, None], -torch.inf).logsumexp(1) for column in best.T]
            return logits.gather(1, best) - torch.stack(rest, 1)
        columns = [logits[:, group].logsumexp(1) - _without(logits, group).logsumexp(1) for group in self.members]
        return torch.stack(columns, 1)

    def likeliest(self, logits: torch.Tensor) -> torch.Tensor:
        """(regions, wanted classes): the output of each class's likeliest member."""
        groups = (torch.tensor(group, device=logits.device) for group in self.members)
        return torch.stack([group[logits[:, group].argmax(1)] for group in groups], 1)

    def entropy(self, logits: torch.Tensor, classes: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Equation 5, for each region. A background region has the label 0, and any class."""
        wanted = one_hot(classes, len(self.members)) * labels[:, None]
        return binary_cross_entropy_with_logits(self.odds(logits), wanted, reduction="none").sum(1)

    def drift(self, logits: torch.Tensor, base: torch.Tensor) -> torch.Tensor:
        """For each region, how far its opinion of the other classes has moved from the base's."""
        own, base = _without(logits, self._wanted), _without(base, self._wanted)
        if self._softmax:
            return kl_div(own.log_softmax(1), base.log_softmax(1), reduction="none", log_target=True).sum(1)
        cross, floor = (
            binary_cross_entropy_with_logits(each, base.sigmoid(), reduction="none") for each in (own, base)
        )
        return (cross - floor).sum(1)

    def otherness(self, logits: torch.Tensor) -> torch.Tensor:
        """(regions, outputs): the scores of the other classes, and 0 elsewhere."""
        scores = logits.softmax(1) if self._softmax else logits.sigmoid()
        return scores.index_fill(1, _without(torch.arange(logits.shape[1])[None], self._others)[0].to(scores.device), 0)


def _without(values: torch.Tensor, columns: Sequence[int] | set[int]) -> torch.Tensor:
    return values[:, [at for at in range(values.shape[1]) if at not in columns]]


def within(boxes: torch.Tensor, areas: torch.Tensor) -> torch.Tensor:
    """Whether most of each box lies in one of the areas."""
    corners = torch.maximum(boxes[:, None, :2], areas[:, :2]), torch.minimum(boxes[:, None, 2:], areas[:, 2:])
    return ((corners[1] - corners[0]).clamp(min=0).prod(2) > box_area(boxes)[:, None] / 2).any(1)
