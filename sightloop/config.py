"""Settings, from a YAML file or the command line."""

import difflib
import os
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sightloop.errors import InputError

DEFAULT_BASE = "facebook/detr-resnet-50"
DEFAULT_CLASSES = ("person",)
_MOST_BYTES = 1_000_000


def split_names(given: Sequence[str] | str | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    return list(dict.fromkeys(name for each in names if (name := str(each).strip().lower())))


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class CameraSettings(_Section):
    source: str = Field(repr=False)
    name: str | None = Field(default=None, min_length=1, max_length=64)
    user: str | None = None
    password: str | None = Field(default=None, repr=False)


class Settings(_Section):
    cameras: tuple[CameraSettings, ...] = ()
    classes: tuple[str, ...] | str | None = None
    base: str | None = None
    method: Annotated[tuple[Literal["specialist", "finetune", "manifold"], ...], BeforeValidator(split_names)] = ()
    """By default the specialist, and with a GPU the base too."""
    fps: float | None = Field(default=None, gt=0)
    """Overrides the timestamps of recordings."""
    buffer_megabytes: float = Field(default=500, ge=20)
    """For each camera."""
    labels: Literal["mined", "det", "track", "hp"] = "mined"
    threshold: Annotated[float, Field(gt=0, le=1)] | Literal["auto"] = 0.8
    """The θ of any labels but mined ones, which find their own."""
    soft_labels: Literal["hard", "smooth", "constrained", "remap"] = "smooth"
    softness: float = Field(default=0.3, ge=0, le=1)
    """The λ of smooth labels."""
    source: Path | None = None
    """Labelled images, in COCO format."""
    adversary: Literal["da-im", "da-im-roi"] | None = None
    manifold: Literal["extended", "published", "geodesic"] = "extended"
    effort: float = Field(default=1, gt=0, le=100)
    """Scales the training steps of every round."""

    @property
    def scores_source(self) -> bool:
        """Whether labels depend on the base's scores on source images."""
        return self.soft_labels == "remap" or (self.labels != "mined" and self.threshold == "auto")

    @property
    def labelling(self) -> str:
        """Settings with the same one can learn from the same buffer."""
        return "mined labels" if self.labels == "mined" else f"det, track or hp labels at threshold {self.threshold}"


def load_settings(path: Path | None, **overrides: Any) -> Settings:
    """The file's settings, with `overrides` that aren't None put over them."""
    values = _read(path) if path else {}
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings.model_validate({**values, **given})
    except ValidationError as errors:
        # Pydantic's own text repeats the value, which may be a password.
        error = errors.errors()[0]
        key = ".".join(map(str, error["loc"]))
        if error["loc"][0] != "cameras":
            key = str(error["loc"][0])
        where = f"--{key}" if key in given else f"{path}: {key}"
        if error["type"] != "extra_forbidden":
            raise InputError(f"{where}: {error['msg']}") from None
        section = Settings if len(error["loc"]) == 1 else CameraSettings
        near = difflib.get_close_matches(str(error["loc"][-1]), section.model_fields, n=1, cutoff=0)
        raise InputError(f"{where} is not a setting. The nearest is '{near[0]}'") from None


class _Loader(yaml.BaseLoader):
    """Reads every value as text, so that a password such as 0123 or `no` stays as typed, and fills in ${NAME}."""

    def construct_scalar(self, node: Any) -> Any:
        def from_environment(match: Any) -> str:
            if not match["braced"]:
                return match[0]
            if match["braced"] not in os.environ:
                raise InputError(f"the configuration uses {match[0]}, which is not set in the environment")
            return os.environ[match["braced"]]

        return Template.pattern.sub(from_environment, str(super().construct_scalar(node)))


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is too large for a configuration: the limit is 1 MB")
        values = yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except (yaml.YAMLError, RecursionError) as error:
        # YAML's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise InputError(f"{path} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not isinstance(values or {}, dict):
        raise InputError(f"{path} must hold settings as `name: value`")
    return {name: value for name, value in (values or {}).items() if value != ""}
