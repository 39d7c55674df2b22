"""The label schemes that `compare` knows by name. All but `mined` are rows of RoyChowdhury et al.'s tables."""

from typing import Any

from sightloop.config.settings import Settings
from sightloop.core.errors import InputError

_HP = {"labels": "hp", "soft_labels": "hard", "adversary": None}
SCHEMES: dict[str, dict[str, Any]] = {
    "mined": {"labels": "mined", "soft_labels": "smooth", "adversary": None},
    "det": {**_HP, "labels": "det"},
    "track": {**_HP, "labels": "track"},
    "hp": _HP,
    **{f"smooth-{softness}": {**_HP, "soft_labels": "smooth", "softness": softness} for softness in (0.3, 0.5, 0.7)},
    "score-remap": {**_HP, "soft_labels": "remap"},
    "hp-cons": {**_HP, "soft_labels": "constrained"},
    "hp-auto": {**_HP, "threshold": "auto"},
    "da-im": {**_HP, "adversary": "da-im"},
    "da-im-roi": {**_HP, "adversary": "da-im-roi"},
}


def with_scheme(settings: Settings, name: str) -> Settings:
    if name not in SCHEMES:
        raise InputError(f"there is no label scheme '{name}'; there are: {', '.join(SCHEMES)}")
    return settings.model_copy(update=SCHEMES[name])
