"""Fine-tuning a copy of the base itself."""
