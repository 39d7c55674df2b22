"""What a camera's owner sees of a run and does to it, from the command line or the dashboard alike."""
