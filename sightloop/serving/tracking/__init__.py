"""From detections to the tracks and events that users see."""
