"""Imported once, by the process that workers are forked from, so that they start at once and share its memory."""

import gc

import sightloop.models.runtimes.openvino
import sightloop.service.workers.camera  # noqa: F401

# A collection would write to every object, and so give each worker a copy of its own.
gc.freeze()
