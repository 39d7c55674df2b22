"""The topics of a camera's counts, and the discovery messages that make Home Assistant's entities of them."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from sightloop.core.areas import Area
from sightloop.outputs.event_log import OpenTrack
from sightloop.storage.events import Count

_OCCUPIED = {"device_class": "occupancy", "value_template": "{{ 'ON' if value | int > 0 else 'OFF' }}"}


def slug(name: str) -> str:
    """Fit for a level of a topic, whatever the name holds, and different for different names."""
    plain = re.sub(r"[^a-z0-9-]+", "_", name.lower()).strip("_")
    return plain if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("_")


class Device:
    """One camera. Each method gives payloads by their topics."""

    def __init__(self, prefix: str, camera: str, classes: Sequence[str], areas: Sequence[Area]) -> None:
        self.areas, self.topic = areas, f"{prefix}/{slug(camera)}"
        self._camera, self._node = camera, f"{prefix.replace('/', '_')}_{slug(camera)}"
        self._present = {(None, name): f"count/{slug(name)}" for name in classes}
        self._zones = {
            (area.name, name): f"zone/{slug(area.name)}/{slug(name)}"
            for area in areas
            for name in classes
            if not area.is_line
        }
        self._lines = {
            (area.name, name): f"line/{slug(area.name)}/{slug(name)}"
            for area in areas
            for name in classes
            if area.is_line
        }

    def discovery(self, run_status_topic: str) -> dict[str, str]:
        common = {
            "device": {"identifiers": [self._node], "name": self._camera, "manufacturer": "sightloop"},
            "availability": [{"topic": run_status_topic}, {"topic": f"{self.topic}/status"}],
            "availability_mode": "all",
        }
        messages = {}

        def announce(kind: str, object_id: str, title: str, suffix: str, **more: str) -> None:
            own = {"name": title, "unique_id": f"{self._node}_{object_id}{suffix}", **more}
            messages[f"homeassistant/{kind}/{self._node}/{object_id}/config"] = json.dumps(common | own)

        for (zone, name), levels in [*self._present.items(), *self._zones.items()]:
            title, topic = f"{name} in {zone}" if zone else name, f"{self.topic}/{levels}"
            object_id = levels.removeprefix("count/").replace("/", "__")
            announce("sensor", object_id, f"{title} count", "_count", state_topic=topic, state_class="measurement")
            announce("binary_sensor", object_id, f"{title} occupancy", "_occupancy", state_topic=topic, **_OCCUPIED)
        for (line, name), levels in self._lines.items():
            topic = f"{self.topic}/{levels}"
            fields = {"state_topic": topic, "json_attributes_topic": topic, "value_template": "{{ value_json.total }}"}
            title = f"{name} across {line} today"
            announce("sensor", levels.replace("/", "__"), title, "", state_class="total_increasing", **fields)
        announce("image", "snapshot", "last snapshot", "", image_topic=f"{self.topic}/snapshot")
        return messages

    def presence(self, tracks: Iterable[OpenTrack]) -> dict[str, str]:
        counts = Counter((zone, track.name) for track in tracks for zone in (None, *track.zones))
        places = [*self._present.items(), *self._zones.items()]
        return {f"{self.topic}/{levels}": str(counts[place]) for place, levels in places}

    def crossings(self, counts: Sequence[Count]) -> dict[str, str]:
        payloads = {}
        for place, levels in self._lines.items():
            directions = Counter[str]()
            for each in counts:
                if (each.line, each.name) == place:
                    directions[str(each.direction)] += each.count
            payloads[f"{self.topic}/{levels}"] = json.dumps({"total": directions.total(), **directions})
        return payloads
