"""From a camera's frames to labelled examples: recording episodes, and the teacher that labels them."""
