"""OpenVINO, imported so that it reports nothing. Every other module takes it from here."""

import sys

# Importing OpenVINO reports usage to its makers. It falls back to a silent stub when this package can't be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402

__all__ = ["ops", "ov"]
