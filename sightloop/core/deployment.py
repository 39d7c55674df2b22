"""What serves a camera: for each tier, view and class, a version with its threshold."""

from msgspec import Struct, field

from sightloop.core.tiers import Tier

THRESHOLD = 0.5
"""The calibrated score at which a detection is worth acting on."""


def version_name(number: int, base: str = "the base") -> str:
    return f"v{number}" if number else base


class ClassPolicy(Struct, frozen=True):
    """How one class is served in one view. With no arguments, by the base as published."""

    share: float = 0.0
    """The version's weight in the fusion. The base has the rest."""
    threshold: float = THRESHOLD
    """The score that parts objects from false alarms there. Scores are stretched to bring it to `THRESHOLD`."""
    sure_score: float = THRESHOLD
    """In a fusion, the version's own score from which a box is reported even if the base lacks it."""


class TierPolicy(Struct, frozen=True):
    """What serves one tier. With no arguments, the base alone."""

    version: int = 0
    views: tuple[tuple[ClassPolicy, ...], ...] = field(default=(), name="terms")
    """For each of the version's views, a policy for each class."""
    in_other_light: bool = False
    """Whether it also serves a dimmer, brighter or grey copy of one of its views."""

    @property
    def shares(self) -> list[float]:
        return [policy.share for policies in self.views for policy in policies]

    @property
    def used(self) -> bool:
        """False if the version only lends its views, in which the base's scores are calibrated."""
        return any(self.shares)


class Deployment(Struct, frozen=True):
    best: TierPolicy = TierPolicy()
    fast: TierPolicy = TierPolicy()

    @property
    def version(self) -> int:
        return self.best.version or self.fast.version

    @property
    def versions(self) -> set[int]:
        return {self.best.version, self.fast.version} - {0}

    def policy(self, tier: Tier) -> TierPolicy:
        return self.best if tier is Tier.BEST else self.fast
