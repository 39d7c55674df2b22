"""One thin loop a process, each around a plain class."""
