"""One run's presence on an MQTT broker: whether it is online, and which retained topics are its own."""

import json
import logging
import ssl
import sys
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from paho.mqtt.client import MQTT_ERR_SUCCESS, Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from sightloop.config import MqttSettings
from sightloop.core.errors import InputError

_log = logging.getLogger(__name__)

_PORT, _TLS_PORT = 1883, 8883
_SETTLING_SECONDS = 1.0
"""In which the broker has sent what it retains."""


class Broker:
    """The clients' own threads connect and send, so a slow or dead broker holds nothing up."""

    def __init__(self, settings: MqttSettings, run_id: str) -> None:
        self._settings, self._run_id = settings, run_id
        self._runs, self._shared_status = f"{settings.prefix}/run", f"{settings.prefix}/status"
        self.status_topic = f"{self._runs}/{run_id}/status"
        self._retained: dict[str, str] = {}
        self._topics_of: dict[str, set[str]] = {}
        """By run, as each has listed them on the broker."""
        self._online: set[str] = set()
        self._tidy_at = float("inf")
        self._trouble = ""
        self._client = self._new_client(f"sightloop-{run_id}", self.status_topic)
        self._client.on_connect, self._client.on_message = self._connected, self._hear_of_run
        self._client.on_connect_fail = self._failed
        # A connection has only one will, so the status that all runs share takes another.
        self._shared = self._new_client(f"sightloop-{run_id}-all", self._shared_status)
        self._shared.on_connect, self._shared.on_message = self._shared_connected, self._hear_shared_status

    def start(self) -> None:
        self._client.loop_start()
        self._shared.loop_start()

    def send(self, topic: str, payload: bytes) -> bool:
        """Waits until the broker has it. False if that is away."""
        if not self._client.is_connected():
            return False
        message = self._client.publish(topic, payload, qos=1)
        # The client sends it again by itself after a break, so giving up sooner would only repeat it.
        while message.rc == MQTT_ERR_SUCCESS and not message.is_published():
            message.wait_for_publish(1)
        return message.rc == MQTT_ERR_SUCCESS

    def retain(self, payloads: Mapping[str, str]) -> None:
        """By topic. Those that the broker has already aren't sent."""
        retained = self._retained
        for topic, payload in payloads.items():
            if retained.get(topic) != payload and self._client.is_connected():
                retained[topic] = payload
                self._client.publish(topic, payload, retain=True)

    def start_over(self) -> None:
        """Call when some of the run's topics may have gone out of use."""
        self._retained, self._tidy_at = {}, time.monotonic() + _SETTLING_SECONDS

    @property
    def is_untidy(self) -> bool:
        """Whether it is time to retain all of the run's topics, and then call `tidy`."""
        return time.monotonic() >= self._tidy_at and self._client.is_connected()

    def tidy(self) -> None:
        """Clears the topics that this run once had, and that nobody has now."""
        self._tidy_at, topics_of = float("inf"), dict(self._topics_of)
        own, former = set(self._retained), topics_of.pop(self._run_id, set())
        for topic in former.difference(own, *topics_of.values()):
            self._client.publish(topic, "", retain=True)
        self._client.publish(f"{self._runs}/{self._run_id}/topics", json.dumps(sorted(own)), retain=True)
        self._warn_of_clash(own, [topics for run, topics in topics_of.items() if run in self._online])

    def _new_client(self, client_id: str, status_topic: str) -> Client:
        """With an id, a new connection ends the old one, whose will would otherwise come late and say `offline`."""
        settings, client = self._settings, Client(CallbackAPIVersion.VERSION2, client_id)
        uses_tls = settings.tls or settings.ca_file is not None
        if settings.user:
            client.username_pw_set(settings.user, settings.password)
        if uses_tls:
            try:
                client.tls_set_context(ssl.create_default_context(cafile=settings.ca_file))
            except ssl.SSLError:
                raise InputError(f"{settings.ca_file} holds no certificate in PEM format") from None
        client.will_set(status_topic, "offline", retain=True)
        client.reconnect_delay_set(1, 10)
        client.connect_async(settings.host, settings.port or (_TLS_PORT if uses_tls else _PORT), keepalive=15)
        return client

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._note(f"it refused: {reason}")
            return
        self._trouble = ""
        client.publish(self.status_topic, "online", retain=True)
        client.subscribe(f"{self._runs}/+/+")
        self.start_over()

    def _failed(self, *_: object) -> None:
        error = sys.exception()
        if isinstance(error, ssl.SSLCertVerificationError):
            self._note(f"its certificate isn't trusted ({error.verify_message}). Give its authority as ca_file")
        else:
            self._note("it can't be reached")

    def _hear_of_run(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        run, kind = message.topic.split("/")[-2:]
        if kind == "status":
            self._online = self._online | {run} if message.payload == b"online" else self._online - {run}
        elif kind == "topics":
            with suppress(msgspec.DecodeError):
                self._topics_of[run] = msgspec.json.decode(message.payload, type=set[str])

    def _shared_connected(self, client: Client, *_: object) -> None:
        client.publish(self._shared_status, "online", retain=True)
        client.subscribe(self._shared_status)

    def _hear_shared_status(self, client: Client, _data: Any, message: MQTTMessage) -> None:
        if message.payload == b"offline":  # Another run has gone, and this one is still here.
            client.publish(self._shared_status, "online", retain=True)

    def _warn_of_clash(self, own: set[str], others: Collection[set[str]]) -> None:
        if shared := own.intersection(set().union(*others)):
            _log.warning(f"another run publishes {max(shared)} too: rename its camera, or set another prefix")

    def _note(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            _log.warning(f"nothing is going to the MQTT broker at {self._settings.host}: {trouble}; trying again")
