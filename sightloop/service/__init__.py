"""The processes of a run, and the serving logic that they share with `detect` and `eval`."""
