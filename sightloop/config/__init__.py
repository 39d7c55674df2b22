"""Settings, and reading them."""

from sightloop.config.loading import load_settings
from sightloop.config.settings import (
    DEFAULT_BASE,
    DEFAULT_CLASSES,
    DEFAULT_SCOUT,
    CameraSettings,
    MqttSettings,
    Settings,
    WebhookSettings,
    split_names,
)

__all__ = [
    "DEFAULT_BASE",
    "DEFAULT_CLASSES",
    "DEFAULT_SCOUT",
    "CameraSettings",
    "MqttSettings",
    "Settings",
    "WebhookSettings",
    "load_settings",
    "split_names",
]
