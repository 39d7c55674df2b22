"""The two consoles. Neither reads markup, so that names and paths stay as typed."""

from rich.console import Console

results = Console(markup=False, highlight=False, emoji=False)
progress = Console(markup=False, highlight=False, emoji=False, stderr=True)


def complain(text: str) -> None:
    progress.print(f"sightloop: {text}", soft_wrap=True)
