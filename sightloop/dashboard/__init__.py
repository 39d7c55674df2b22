"""The web page of a run, its metrics and its health."""
