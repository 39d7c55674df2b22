"""Many turns of each fault in `testbed.faults`, timed. It fails if a promise is broken. It needs mediamtx."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from testbed.faults import cameras, consumers, disk, service, workers

FAULTS = {workers: 200, service: 50, cameras: 200, disk: 3, consumers: 20}


def main():
    options, named = argparse.ArgumentParser(description=__doc__), {each.__name__: each for each in FAULTS}
    options.add_argument("faults", nargs="*", default=list(named), help=f"any of {', '.join(named)}")
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    for name in arguments.faults:
        with tempfile.TemporaryDirectory() as folder:
            for measure, value in named[name](Path(folder), FAULTS[named[name]], arguments.seed).items():
                print(f"| {name} | {measure} | {', '.join(f'{each:.3g}' for each in np.ravel(value))} |", flush=True)


if __name__ == "__main__":
    main()
