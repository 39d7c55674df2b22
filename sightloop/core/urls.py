"""Showing a camera's URL. Its path is left out, since some makers put a bare secret there."""

import re

_PATH = re.compile(r"(\w+:/+[^/?]+)[/?].*", re.DOTALL)


def without_path(text: str) -> str:
    """Text that isn't a URL, such as a file's path or `usb:/dev/video0`, is returned as it is."""
    found = _PATH.fullmatch(text)
    return found[1] if found and not text.startswith("usb:") else text
