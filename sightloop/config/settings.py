"""Every setting, with its default and its limits."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FilePath,
    ValidationInfo,
    field_validator,
    model_validator,
)

from sightloop.core.areas import Area, checked_areas
from sightloop.core.errors import InputError
from sightloop.core.events import KINDS, Kind

DEFAULT_BASE = "facebook/detr-resnet-50"
DEFAULT_SCOUT = "ustc-community/dfine-nano-coco"
DEFAULT_CLASSES = ("person",)


def split_names(given: Sequence[str] | str | None) -> list[str]:
    names = given.split(",") if isinstance(given, str) else given or ()
    cleaned = (str(name).strip().lower() for name in names)
    return list(dict.fromkeys(filter(None, cleaned)))


def _device_name(given: str) -> str:
    name = given.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", name):
        raise ValueError("it must be auto, cpu, cuda, or cuda:N for one GPU")
    return name


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


def _every_name(given: Sequence[str] | str) -> list[str]:
    """Unlike `split_names`, it keeps repeats, since a name's position is its meaning."""
    if not isinstance(given, str | list | tuple):
        raise ValueError("it must be a list of names")
    names = [str(name).strip().lower() for name in (given.split(",") if isinstance(given, str) else given)]
    if not all(names) or any("," in name for name in names):
        raise ValueError("a name can't be empty, or hold a comma")
    return names


_ClassNames = Annotated[tuple[str, ...], BeforeValidator(_every_name)]
_Share = Annotated[float, Field(ge=0, le=1)]
_Outlines = dict[str, tuple[tuple[_Share, _Share], ...]]


def _web_address(given: str) -> str:
    try:
        parts = urlsplit(given.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and given.isprintable()
    except ValueError:
        is_usable = False
    if not is_usable:
        raise ValueError("it must be an http:// or https:// URL")
    return given.strip()


class CameraSettings(_Section):
    source: str = Field(repr=False)
    name: str | None = Field(default=None, min_length=1, max_length=64)
    user: str | None = None
    password: str | None = Field(default=None, repr=False)
    classes: Annotated[tuple[str, ...], BeforeValidator(split_names)] = ()
    """By default the run's."""
    masks: tuple[Annotated[tuple[tuple[_Share, _Share], ...], Field(min_length=3)], ...] = ()
    """Polygons in which nothing is reported or learned."""
    zones: _Outlines = {}
    lines: _Outlines = {}

    @field_validator("zones", "lines")
    @classmethod
    def _are_areas(cls, given: _Outlines, info: ValidationInfo) -> _Outlines:
        both = {"zones": info.data.get("zones", {}), "lines": {}, str(info.field_name): given}
        try:
            checked_areas(both["zones"], both["lines"])
        except InputError as error:
            raise ValueError(error) from None
        return given

    @property
    def areas(self) -> list[Area]:
        return checked_areas(self.zones, self.lines, is_configured=True)


class WebhookSettings(_Section):
    url: Annotated[str, AfterValidator(_web_address)] = Field(repr=False)
    events: Annotated[tuple[Kind, ...], BeforeValidator(split_names)] = KINDS


class MqttSettings(_Section):
    host: str
    port: int | None = Field(default=None, gt=0, lt=65536)
    """By default 1883, or 8883 with TLS."""
    user: str | None = None
    password: str | None = Field(default=None, repr=False)
    tls: bool = False
    ca_file: FilePath | None = None
    """The authority that signed the broker's certificate, if this machine doesn't know it. It implies TLS."""
    prefix: str = Field(default="sightloop", pattern=r"^[\w-]+(/[\w-]+)*$")


class RaySettings(_Section):
    address: str
    cpus: float = Field(default=2, gt=0)
    gpus: float = Field(default=0, ge=0)
    """Both for each group of cameras."""
    cameras: int = Field(default=8, ge=1)
    """Live ones in a group, which shares a base and a trainer. In a replay each camera is a group."""


class PaperSettings(_Section):
    """For the experiments of the two papers that the methods follow. A camera's owner needs none of them."""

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

    @property
    def scores_source(self) -> bool:
        """Whether labels depend on the base's scores on source images."""
        return self.soft_labels == "remap" or (self.labels != "mined" and self.threshold == "auto")

    @property
    def labelling(self) -> str:
        """Settings with the same one can learn from the same buffer."""
        return "mined labels" if self.labels == "mined" else f"det, track or hp labels at threshold {self.threshold}"


class Settings(PaperSettings):
    """What an owner may set. The papers' settings are given at the same level."""

    cameras: tuple[CameraSettings, ...] = ()
    classes: tuple[str, ...] | str | None = None
    base: str | None = None
    base_classes: _ClassNames = ()
    """For an ONNX file that doesn't name its own."""
    scout: str | None = Field(default=None, min_length=1)
    """A file, a folder, a hub id or `off`. By default there is one only if the base is too slow to serve."""
    scout_classes: _ClassNames = ()
    method: Annotated[tuple[Literal["specialist", "finetune", "manifold"], ...], BeforeValidator(split_names)] = ()
    """By default the specialist, and with a GPU the base too."""
    device: Annotated[str, AfterValidator(_device_name)] = "auto"
    fps: float | None = Field(default=None, gt=0)
    """Overrides the timestamps of recordings."""
    buffer_megabytes: float = Field(default=500, ge=20)
    """For each camera."""
    quota_megabytes: float | None = None
    """For each camera: its buffer, episodes, events, versions and held-out clips. By default 1,000."""
    keep_days: float = Field(default=30, gt=0)
    dashboard: str = "auto"
    """HOST:PORT, a port, or `off`."""
    token: str | None = Field(default=None, min_length=16, repr=False)
    publish: str | None = Field(default=None, pattern=r"^(tcp|ipc)://")
    mqtt: MqttSettings | None = None
    webhook: WebhookSettings | None = None
    teacher: str | None = Field(default=None, pattern=r"^[^/\s]+:\d+$")
    keys: Path | None = None
    ray: RaySettings | None = None
    effort: float = Field(default=1, gt=0, le=100)
    """Scales the training steps of every round."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.quota < self.buffer_on_disk + 25:
            raise ValueError("it must exceed buffer_megabytes by a twentieth of that, and by 25 more")
        return self

    @property
    def buffer_on_disk(self) -> float:
        return 1.05 * self.buffer_megabytes

    @property
    def quota(self) -> float:
        return self.buffer_on_disk + 475 if self.quota_megabytes is None else self.quota_megabytes

    @property
    def episode_bytes(self) -> int:
        """For a camera's episodes that wait to be labelled: a fifth of what its buffer leaves of the quota."""
        return int(1e6 * (self.quota - self.buffer_on_disk) / 5)

    @property
    def event_bytes(self) -> int:
        """For a camera's events and their snapshots."""
        return self.episode_bytes // 2
