"""Failures that the user sees as one message, never as a traceback."""


class SightloopError(Exception):
    """The work could not be done."""

    exit_status = 1


class OutOfGpuMemory(SightloopError):
    """Even the smallest piece of the work doesn't fit."""


class InputError(SightloopError):
    """The user's command, file or setting is wrong."""

    exit_status = 2


class Conflict(SightloopError):
    """A change was made to something that has itself changed meanwhile, so it wasn't applied."""


class NotConvertible(SightloopError):
    """A network can't be converted for OpenVINO."""
