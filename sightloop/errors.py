"""Failures that the user sees as one message, never as a traceback."""


class SightloopError(Exception):
    """The work could not be done."""

    exit_status = 1


class InputError(SightloopError):
    """The user's command, file or setting is wrong."""

    exit_status = 2
