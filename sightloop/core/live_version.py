"""Which version really answers a camera's frames, which isn't always the one that its deployment names."""

from enum import StrEnum, auto

from msgspec import Struct

from sightloop.core.deployment import TierPolicy


class Obstacle(StrEnum):
    """What keeps the wanted version from answering."""

    LOADING = auto()
    DAMAGED = auto()
    UNKNOWN_VIEW = auto()


class LiveVersion(Struct, frozen=True):
    """Version 0 is the base."""

    wanted: int
    answering: int
    obstacle: Obstacle | None = None
    """None if the two are the same."""


def answering_version(policy: TierPolicy) -> int:
    """0 if the policy leaves everything to the base."""
    return policy.version if policy.used or not policy.views else 0
