"""Learning: mining labels, training and the gate. Start at `learner`."""
