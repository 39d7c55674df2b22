"""Results over ZeroMQ and MQTT, against a real Mosquitto."""

import json
import subprocess

import zmq
from paho.mqtt.client import CallbackAPIVersion, Client

from sightloop.outputs.home_assistant import slug
from sightloop.storage.run import Run
from testbed.processes import COMMAND, free_port, is_listening, running, wait_for

NAME = 'gate/#+ <b>"1"'


def test_a_subscriber_and_home_assistant_hear_of_what_passes(taught, program, tmp_path):
    port, publish, heard = free_port(), f"tcp://127.0.0.1:{free_port()}", {}
    with Run(taught) as run:
        run.db.execute("UPDATE cameras SET name = ?", (NAME,))
    camera = {"name": NAME, "source": "simulated:0", "masks": [[[0, 0], [0.5, 0], [0.5, 1], [0, 1]]]}
    (tmp_path / "c.yaml").write_text(json.dumps({"cameras": [camera], "mqtt": {"host": "127.0.0.1", "port": port}}))
    (tmp_path / "mosquitto.conf").write_text(f"listener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none")
    watch = "watch", "--config", tmp_path / "c.yaml", "--run", taught, "--publish", publish, "--tier", "fast"
    client, topic = Client(CallbackAPIVersion.VERSION2), f"sightloop/{slug(NAME)}"
    client.on_message = lambda _, __, message: heard.setdefault(message.topic, []).append(
        message.payload.decode("latin-1")
    )

    # The broker starts late, as after a power cut.
    with (
        running([*COMMAND, *watch], stderr=subprocess.PIPE) as process,
        zmq.Context.instance().socket(zmq.SUB) as socket,
    ):
        next(line for line in process.stderr if "MQTT broker" in line)
        with running([program("mosquitto"), "-c", tmp_path / "mosquitto.conf"]):
            wait_for(lambda: is_listening(port), 30)
            client.connect("127.0.0.1", port)
            client.subscribe("#")
            client.loop_start()
            socket.subscribe(NAME)
            socket.rcvtimeo = 60000
            socket.connect(publish)
            wait_for(lambda: f"{topic}/snapshot" in heard and set(heard.get(f"{topic}/count/person", [])) - {"0"}, 90)
            wait_for(lambda: any(name.endswith("/topics") for name in list(heard)), 30)
            results = [json.loads(socket.recv_multipart()[1]) for _ in range(16)]
            process.kill()
            wait_for(lambda: heard["sightloop/status"][-1] == "offline", 30)
            client.loop_stop()

    boxes = [each["box"] for result in results for each in result["detections"]]
    assert {result["camera"] for result in results} == {NAME}
    assert all(left + right >= 383 for left, _, right, _ in boxes)
    assert json.loads(heard[f"{topic}/events"][0]).keys() == {"id", "camera", "time", "event", "track", "class"}
    sensors = [
        json.loads(each[0]) for name, each in heard.items() if name.startswith("homeassistant/") and "sensor" in name
    ]
    assert {(each["name"], each["state_topic"], each["device"]["name"]) for each in sensors} == {
        (f"person {kind}", f"{topic}/count/person", NAME) for kind in ("count", "occupancy")
    }
    assert all(each["topic"] in heard for each in sensors[0]["availability"])
    assert heard[f"{topic}/snapshot"][0].startswith("\xff\xd8")
    assert topic.count("/") == 1
