"""The very small network for one camera: its layers, running it, and exporting it."""
