"""The values that flow through everything, and the small tools that every package needs."""
