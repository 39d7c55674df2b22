"""The CURVE keys of a teacher, and of the sites that may reach it."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
import zmq

from sightloop.core.errors import InputError
from sightloop.core.files import write_atomically

TEACHER = "teacher"
_KEY = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


class Keys(msgspec.Struct):
    secret: str
    peers: dict[str, str]
    """Public keys by name: a site's file lists the teacher, and the teacher's lists the sites."""

    def __repr__(self) -> str:
        return f"Keys({list(self.peers)})"


def make_keys(folder: Path, sites: Sequence[str]) -> None:
    """Those that exist stay as they are, so that sites can be added later."""
    if bad := [name for name in sites if not re.fullmatch(r"[\w-]{1,40}", name) or name == TEACHER]:
        raise InputError(f"a site can't be named '{bad[0]}': use letters, digits and hyphens, and not '{TEACHER}'")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{TEACHER}.json"
    teacher = read_keys(path, teaching=True) if path.exists() else Keys(zmq.curve_keypair()[1].decode(), {})
    for name in sites:
        if name not in teacher.peers:
            public, secret = (key.decode() for key in zmq.curve_keypair())
            _write(folder / f"{name}.json", Keys(secret, {TEACHER: zmq.curve_public(teacher.secret.encode()).decode()}))
            teacher.peers[name] = public
    _write(path, teacher)


def read_keys(path: Path, teaching: bool) -> Keys:
    try:
        keys = msgspec.json.decode(path.expanduser().read_text("utf-8-sig"), type=Keys)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    except msgspec.DecodeError, ValueError:
        keys = Keys("", {})
    if not all(_KEY.fullmatch(key) for key in (keys.secret, *keys.peers.values())):
        raise InputError(f"{path} is not a key file, as `sightloop keys` writes one")
    if teaching == (TEACHER in keys.peers):
        raise InputError(
            f"{path} is {'a site' if teaching else 'the teacher'}'s key file, and here the other is needed"
        )
    return keys


def _write(path: Path, keys: Keys) -> None:
    write_atomically(path, msgspec.json.format(msgspec.json.encode(keys)), mode=0o600)
