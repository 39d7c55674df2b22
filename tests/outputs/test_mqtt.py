"""A run's presence on a real Mosquitto."""

import json
import socket
import time
from contextlib import contextmanager

import pytest
from paho.mqtt.client import CallbackAPIVersion, Client

from sightloop.config import MqttSettings
from sightloop.core.events import Event
from sightloop.outputs import broker
from sightloop.outputs.courier import Courier
from sightloop.outputs.event_log import EventLog
from sightloop.outputs.mqtt import Mqtt
from sightloop.owner.areas import draw_area
from sightloop.storage.events import set_receivers
from testbed.http_cameras import self_signed
from testbed.processes import free_port, is_listening, running, wait_for


@pytest.fixture
def mosquitto(program, tmp_path, monkeypatch):
    """Yields its plain port, its TLS port, and the latest payload on each topic."""
    monkeypatch.setattr(broker, "_SETTLING_SECONDS", 0.3)
    port, tls_port, pem = (
        free_port(),
        free_port(),
        self_signed(program("openssl"), tmp_path / "own.pem", "IP:127.0.0.1"),
    )
    listeners = f"listener {port} 127.0.0.1\nlistener {tls_port} 127.0.0.1\ncertfile {pem}\nkeyfile {pem}"
    (tmp_path / "mosquitto.conf").write_text(f"user root\nallow_anonymous true\nlog_dest none\n{listeners}")
    client, latest = Client(CallbackAPIVersion.VERSION2), {}
    client.on_message = lambda _, __, message: latest.update({message.topic: message.payload.decode()})
    with running([program("mosquitto"), "-c", tmp_path / "mosquitto.conf"]):
        wait_for(lambda: is_listening(port), 30)
        client.connect("127.0.0.1", port)
        client.subscribe("#")
        client.loop_start()
        yield port, tls_port, latest
        client.loop_stop()


def connected(run, port, run_id, cameras, **settings):
    log = EventLog(run, [run.register(name, None) for name in cameras], 10**6, print)
    return Mqtt(MqttSettings(host="127.0.0.1", port=port, **settings), run_id, run, log)


@contextmanager
def publishing(*arguments, **settings):
    """It ends as a killed process would, with no goodbye."""
    mqtt = connected(*arguments, **settings)
    yield mqtt
    for client in mqtt._broker._client, mqtt._broker._shared:
        client.loop_stop()
        if client.socket():
            client.socket().shutdown(socket.SHUT_RDWR)


def until(mqtt, condition):
    wait_for(lambda: mqtt(None) or condition(), 20)


def test_each_run_has_its_own_status_and_the_shared_one_is_online_while_any_is(mosquitto, run, caplog):
    port, _, latest = mosquitto
    with publishing(run, port, "a", ["gate"]) as first:
        until(first, lambda: "sightloop/run/a/topics" in latest)
        with publishing(run, port, "b", ["gate"]) as second:
            until(second, lambda: "sightloop/run/b/topics" in latest)
        until(first, lambda: latest["sightloop/run/b/status"] == "offline" and latest["sightloop/status"] == "online")
        assert latest["sightloop/run/a/status"] == "online"
    wait_for(lambda: latest["sightloop/status"] == "offline", 20)
    assert "another run publishes sightloop/gate/status too" in caplog.text


def test_a_new_connection_ends_a_stale_one_and_clears_a_removed_cameras_topics(mosquitto, run):
    port, _, latest = mosquitto
    stale = connected(run, port, "a", ["gate", "yard"])
    until(stale, lambda: "sightloop/run/a/topics" in latest)
    for client in stale._broker._client, stale._broker._shared:
        client.loop_stop()
    with publishing(run, port, "a", ["gate"]) as mqtt:
        wait_for(mqtt._broker._client.is_connected, 20)
        stale._broker._client.socket().close()
        until(mqtt, lambda: "yard" not in latest["sightloop/run/a/topics"])
        assert latest["sightloop/run/a/status"] == "online"
        assert {payload for topic, payload in latest.items() if "yard" in topic} == {""}
        assert all(latest[topic] for topic in json.loads(latest["sightloop/run/a/topics"]))


def test_tls_needs_the_brokers_authority(mosquitto, run, tmp_path, caplog):
    _, tls_port, latest = mosquitto
    with publishing(run, tls_port, "a", ["gate"], tls=True) as mqtt:
        until(mqtt, lambda: "its certificate isn't trusted" in caplog.text)
    assert not latest
    with publishing(run, tls_port, "a", ["gate"], ca_file=tmp_path / "own.pem") as mqtt:
        until(mqtt, lambda: latest.get("sightloop/run/a/status") == "online")


def test_zones_and_lines_become_entities_and_events_from_before_the_connection_are_delivered(mosquitto, run, camera):
    port, _, latest = mosquitto
    draw_area(run, camera, "drive", [[0, 0], [1, 0], [1, 1]])
    draw_area(run, camera, "gate", [[0, 0], [1, 1]])
    events = [Event("entered", 1, "person", zone="drive"), Event("crossed", 1, "person", line="gate", direction="up")]
    set_receivers(run, ["mqtt"])
    EventLog(run, [camera], 10**6, print).add(camera, time.time(), events, {1: b"picture"})
    with publishing(run, port, "a", ["yard"]) as mqtt:
        Courier(run.folder, "mqtt", mqtt.deliver)
        until(mqtt, lambda: "sightloop/run/a/topics" in latest and "crossed" in latest.get("sightloop/yard/events", ""))
        entities = [json.loads(payload) for topic, payload in latest.items() if topic.startswith("homeassistant/")]
        states = {each["name"]: latest[each.get("state_topic") or each["image_topic"]] for each in entities}
    assert (states["person in drive count"], states["last snapshot"]) == ("1", "picture")
    assert json.loads(states["person across gate today"]) == {"total": 1, "up": 1}
    assert len({(each["unique_id"], each.get("device_class")) for each in entities}) == len(entities) == 6
