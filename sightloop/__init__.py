"""An object detector that teaches itself a fixed camera, with no labels."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sightloop.api import (
        CameraStatus,
        Detection,
        Event,
        InputError,
        Model,
        Result,
        SightloopError,
        load,
        replay,
        watch,
    )

__all__ = [
    "CameraStatus",
    "Detection",
    "Event",
    "InputError",
    "Model",
    "Result",
    "SightloopError",
    "load",
    "replay",
    "watch",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Only when asked for, so that the command line starts quickly.
        if name not in __all__:
            raise AttributeError(name)
        return getattr(importlib.import_module("sightloop.api"), name)
