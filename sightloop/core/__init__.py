"""The values that flow through everything."""
