"""Matching wanted classes to a model's or a label file's own, by name."""

import difflib
from collections.abc import Sequence

from sightloop.core.errors import InputError

CLASS_GROUPS = {"vehicle": ("car", "bus", "truck")}


def class_members(labels: Sequence[str], classes: Sequence[str]) -> list[list[int]]:
    """For each wanted class, the model's outputs that count as it."""
    members = []
    for name in classes:
        names = (name,) if name in labels else CLASS_GROUPS.get(name, ())
        members.append([position for position, label in enumerate(labels) if label in names])
        if not members[-1]:
            groups = {group for group, parts in CLASS_GROUPS.items() if set(parts) & set(labels)}
            known = sorted({*labels, *groups} - {"n/a"})
            near = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean '{near[0]}'?" if near else ""
            raise InputError(f"the base has no class '{name}'.{hint} It knows: {', '.join(known)}")
    return members
