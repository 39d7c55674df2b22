"""Many turns of each fault in `testbed.faults`, with the real base and mediamtx. It fails if a promise is broken."""

import argparse
import math
import tempfile
from pathlib import Path

import numpy as np

from sightloop.config import DEFAULT_BASE
from testbed.faults import cameras, consumers, disk, records, service, workers

FAULTS = {workers: 200, service: 50, cameras: 200, disk: 3, records: 3, consumers: 20}


def main():
    options, named = argparse.ArgumentParser(description=__doc__), {each.__name__: each for each in FAULTS}
    options.add_argument("faults", nargs="*", default=list(named), help=f"any of {', '.join(named)}")
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--share", type=float, default=1, help="of the usual number of turns")
    arguments = options.parse_args()
    for name in arguments.faults:
        with tempfile.TemporaryDirectory() as folder:
            turns = math.ceil(arguments.share * FAULTS[named[name]])
            for measure, value in named[name](Path(folder), turns, arguments.seed, DEFAULT_BASE).items():
                print(f"| {name} | {measure} | {', '.join(f'{each:.3g}' for each in np.ravel(value))} |", flush=True)


if __name__ == "__main__":
    main()
