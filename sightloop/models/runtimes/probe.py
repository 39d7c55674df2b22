"""Trying each NVIDIA GPU before anything depends on it. As a program, it prints a line of JSON for each."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

_LEAST_FREE_BYTES = 2e9
"""What the default base needs to serve."""


@dataclass(frozen=True)
class Probe:
    device: str
    name: str = ""
    problem: str = ""
    """Why it can't be used, if it can't."""


def probe_gpus(asked: str) -> Iterator[Probe]:
    """Those that the `device` setting allows. Each that is tried keeps a context open until the process ends."""
    import torch

    # PyTorch tells of a driver that is too old in a warning.
    with warnings.catch_warnings(record=True, action="always") as caught:
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    _, _, number = asked.partition(":")
    if not torch.version.cuda:
        yield Probe("cuda", problem="this PyTorch was built without CUDA")
    elif not count:
        yield Probe("cuda", problem=_first_line(caught[0].message) if caught else "PyTorch sees no GPU")
    elif number and int(number) >= count:
        yield Probe(asked, problem=f"the last GPU is cuda:{count - 1}")
    else:
        for index in [int(number)] if number else range(count):
            with warnings.catch_warnings(action="ignore"):
                probe = Probe(f"cuda:{index}", torch.cuda.get_device_name(index), _problem_with(index))
            yield probe


def _problem_with(index: int) -> str:
    import torch

    major, minor = torch.cuda.get_device_capability(index)
    oldest = min(int(name.split("_")[1].rstrip("af")) for name in torch.cuda.get_arch_list())
    if 10 * major + minor < oldest:
        return f"it is sm_{major}{minor}, and this PyTorch needs sm_{oldest} or later"
    try:
        free, _ = torch.cuda.mem_get_info(index)
        if free < _LEAST_FREE_BYTES:
            return f"only {free / 1e9:.1f} GB of its memory is free"
        ones = torch.ones(8, 8, 8, 8, dtype=torch.float16, device=f"cuda:{index}")
        sums = torch.nn.functional.conv2d(ones, ones).flatten(1) @ ones[0, 0]
        return "" if bool((sums == 8**4).all()) else "it got a trial sum wrong"
    except RuntimeError as error:
        return _first_line(error)


def _first_line(message: object) -> str:
    return str(message).strip().partition("\n")[0].partition(". ")[0]


if __name__ == "__main__":
    for each in probe_gpus(sys.argv[1]):
        print(msgspec.json.encode(each).decode(), flush=True)
