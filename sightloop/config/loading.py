"""Reading settings from a YAML file and the command line, and naming any mistake."""

import difflib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from sightloop.config.settings import CameraSettings, MqttSettings, RaySettings, Settings, WebhookSettings
from sightloop.config.yaml_file import YamlFile
from sightloop.core.errors import InputError

_SECTIONS: dict[str, type[BaseModel]] = {
    "cameras": CameraSettings,
    "mqtt": MqttSettings,
    "ray": RaySettings,
    "webhook": WebhookSettings,
}


def load_settings(path: Path | None, **overrides: Any) -> Settings:
    """The file's settings, with `overrides` that aren't None put over them."""
    file = YamlFile(path) if path else None
    given = {name: value for name, value in overrides.items() if value is not None}
    values = {**(file.values if file else {}), **given}
    for name, key in ("ray", "address"), ("webhook", "url"):
        if isinstance(values.get(name), str):  # An address alone, which leaves the file's other choices.
            section = file.values.get(name) if file else None
            values[name] = {**(section if isinstance(section, dict) else {}), key: values[name]}
    try:
        return Settings.model_validate(values)
    except ValidationError as errors:
        # Pydantic's own text repeats the value, which may be a password. A misspelt key also shows as a missing one.
        error = min(errors.errors(), key=lambda each: each["type"] != "extra_forbidden")
        keys = error["loc"] or ("quota_megabytes",)
        kind = _SECTIONS.get(str(keys[0])) if len(keys) > 1 else Settings
        key = ".".join(map(str, keys if kind else keys[:1]))
        where = f"{file.where(keys)}: {key}" if file and keys[0] not in given else f"--{key}"
        if error["type"] != "extra_forbidden" or not kind:
            raise InputError(f"{where}: {error['msg'].removeprefix('Value error, ')}") from None
        near = difflib.get_close_matches(str(keys[-1]), kind.model_fields, n=1, cutoff=0)
        raise InputError(f"{where} is not a setting. The nearest is '{near[0]}'") from None
