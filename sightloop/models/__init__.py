"""Detectors, the runtimes that execute them, and the store of learned versions."""
