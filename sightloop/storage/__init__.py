"""Typed access to the records of a run folder."""
