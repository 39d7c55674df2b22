"""Reading YAML as text values, with limits, secrets from the environment, and the line that each value is on."""

import os
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

import yaml

from sightloop.core.errors import InputError

_MOST_BYTES = 1_000_000
_MOST_VALUES = 200_000
"""With aliases written out."""
_DEEPEST = 16


class YamlFile:
    """Every value is text, so that a password such as 0123 or `no` stays as typed. No error quotes one."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines = path, dict[tuple[str | int, ...], int]()
        self._merged_pairs = 0
        try:
            with path.open("rb") as file:
                content = file.read(_MOST_BYTES + 1)
            if len(content) > _MOST_BYTES:
                raise InputError(f"{path} is too large: the limit is 1 MB")
            root = yaml.compose(content, yaml.BaseLoader)
        except OSError as error:
            raise InputError(f"can't read {path}: {error.strerror}") from None
        except RecursionError:
            raise InputError(f"{path} is nested too deeply: the limit is {_DEEPEST} levels") from None
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise InputError(f"{path} is not valid YAML" + (f" at line {mark.line + 1}" if mark else "")) from None
        if root is not None and not isinstance(root, yaml.MappingNode) and root.value:
            raise InputError(f"{path} must hold settings as `name: value`")
        self.values: dict[str, Any] = (self._value(root, ()) if root else None) or {}

    def where(self, keys: Sequence[str | int]) -> str:
        """The file and the line of a value, or of the nearest thing around it that the file has."""
        known = (tuple(keys[:length]) for length in range(len(keys), 0, -1))
        line = next((self._lines[each] for each in known if each in self._lines), None)
        return f"{self._path}, line {line}" if line else str(self._path)

    def _value(self, node: yaml.Node, keys: tuple[str | int, ...]) -> Any:
        self._lines.setdefault(keys, node.start_mark.line + 1)
        self._check_size(len(keys), len(self._lines))
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*keys, position)) for position, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return Template.pattern.sub(lambda match: self._filled(match, keys), node.value)
        values: dict[str, Any] = {}
        for key, item in self._merged(node, keys):
            name = _name(key)
            if (*keys, name) in self._lines:
                raise InputError(f"{self._path}, line {key.start_mark.line + 1}: {name} is given twice")
            self._lines[*keys, name] = key.start_mark.line + 1
            values[name] = self._value(item, (*keys, name))
        return {name: value for name, value in values.items() if value != ""}

    def _merged(self, node: yaml.Node, keys: Sequence[str | int], depth: int = 0) -> list[tuple[yaml.Node, yaml.Node]]:
        """A mapping's pairs, and then those that `<<` brings in under names that it lacks."""
        if not isinstance(node, yaml.MappingNode):
            raise InputError(f"{self.where(keys)}: << takes settings, or a list of them")
        self._check_size(depth, self._merged_pairs)
        pairs = [(key, item) for key, item in node.value if key.value != "<<"]
        names = {_name(key) for key, _ in pairs}
        for item in [item for key, item in node.value if key.value == "<<"]:
            for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                brought = self._merged(source, keys, depth + 1)
                self._merged_pairs += 1 + len(brought)
                pairs += [pair for pair in brought if _name(pair[0]) not in names]
                names.update(_name(key) for key, _ in brought)
        return pairs

    def _check_size(self, depth: int, values: int) -> None:
        if depth > _DEEPEST or values > _MOST_VALUES:
            raise InputError(f"{self._path} passes the limit of {_DEEPEST} levels or of {_MOST_VALUES} values")

    def _filled(self, match: Any, keys: Sequence[str | int]) -> str:
        if not match["braced"]:
            return match[0]
        if match["braced"] not in os.environ:
            raise InputError(f"{self.where(keys)}: {match[0]} is not set in the environment")
        return os.environ[match["braced"]]


def _name(key: yaml.Node) -> str:
    return key.value if isinstance(key, yaml.ScalarNode) else "?"
