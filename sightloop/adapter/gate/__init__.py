"""Deciding, with no human labels, whether a candidate replaces what serves."""
