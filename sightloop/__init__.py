"""An object detector that teaches itself a fixed camera, with no labels."""
