"""The commands for learning on another machine than the cameras'. Each imports its work only when called."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightloop.cli.options import (
    BaseName,
    Classes,
    Config,
    Dashboard,
    Device,
    Effort,
    KeyFile,
    Method,
    RunFolder,
    Source,
    Verbose,
)
from sightloop.cli.terminal import results

app = typer.Typer()


@app.command()
def keys(
    sites: Annotated[list[str], Argument(help="A name for each machine that has cameras.")],
    output: Annotated[Path, Option(metavar="DIR", help="Keys that are there already are kept.")],
) -> None:
    """Make the keys of a teacher, and of the sites that may reach it."""
    from sightloop.service.remote.keys import TEACHER, make_keys

    make_keys(output, sites)
    results.print(
        f"Give {output / TEACHER}.json to `teach`, and each site its own file. All are secret.", soft_wrap=True
    )


@app.command()
def teach(
    run: RunFolder,
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Where sites reach it.")] = "127.0.0.1:8471",
    keys: KeyFile = None,
    classes: Classes = None,
    config: Config = None,
    method: Method = None,
    effort: Effort = None,
    base: BaseName = None,
    device: Device = None,
    verbose: Verbose = False,
    source: Source = None,
    dashboard: Dashboard = None,
) -> None:
    """Label and train for sites that run `watch --teacher`, until Ctrl-C."""
    from sightloop.cli.learn import run_teacher
    from sightloop.config import load_settings

    options = {"keys": keys, "classes": classes, "method": method, "effort": effort, "base": base, "source": source}
    run_teacher(run, load_settings(config, device=device, dashboard=dashboard, **options), listen)
