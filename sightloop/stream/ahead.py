"""Decoding on another core while the frames before are being worked on."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from sightloop.core.types import Frame

_DEPTH = 4


def ahead(frames: Iterable[Frame]) -> Iterator[Frame]:
    source = iter(frames)
    with ThreadPoolExecutor(1) as executor:
        coming = deque(executor.submit(next, source, None) for _ in range(_DEPTH))
        while frame := coming.popleft().result():
            coming.append(executor.submit(next, source, None))
            yield frame
