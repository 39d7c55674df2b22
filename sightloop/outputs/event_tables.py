"""Events and their counts as CSV, for spreadsheets."""

import csv
from collections.abc import Iterable
from typing import TextIO

import msgspec


def column_names(kind: type[msgspec.Struct]) -> list[str]:
    """Those that its fields have in JSON."""
    return [each.encode_name for each in msgspec.structs.fields(kind)]


def write_csv(file: TextIO, names: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(file)
    writer.writerow(names)
    writer.writerows(map(_as_text, row) for row in rows)


def _as_text(value: object) -> object:
    """A spreadsheet would take a name such as `=A1` for a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
