"""From keyframes to a promoted model: tracking, labelling, the replay buffer, training and the gate."""
