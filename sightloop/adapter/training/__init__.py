"""What the training methods are built from."""
