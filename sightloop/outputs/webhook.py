"""Events as HTTP requests."""

import logging
import ssl

import httpx2
import msgspec

from sightloop.config import WebhookSettings
from sightloop.outputs.courier import NotDelivered
from sightloop.storage.events import StoredEvent

_log = logging.getLogger(__name__)

_SECONDS = 10.0
_NEVER_TAKEN = 400, 413, 415, 422
"""Statuses that are about the event itself, which would hold up all later ones for ever."""


class Webhook:
    """Its path may be a secret, so messages name only its host."""

    def __init__(self, settings: WebhookSettings) -> None:
        self._settings, self._name = settings, f"the webhook at {httpx2.URL(settings.url).host}"
        self._client = httpx2.Client(verify=ssl.create_default_context(), trust_env=False, timeout=_SECONDS)

    def deliver(self, event: StoredEvent, snapshot: bytes | None) -> None:
        if event.event not in self._settings.events:
            return
        body = msgspec.json.encode({**msgspec.to_builtins(event), "snapshot": snapshot})
        headers = {"Content-Type": "application/json"}
        try:
            with self._client.stream("POST", self._settings.url, content=body, headers=headers) as response:
                status = response.status_code
        except httpx2.HTTPError as error:
            raise NotDelivered(f"{self._name} can't be reached ({type(error).__name__})") from None
        if status in _NEVER_TAKEN:
            _log.warning(f"{self._name} refused event {event.id} with status {status}")
        elif not response.is_success:
            raise NotDelivered(f"{self._name} answers with status {status}")
