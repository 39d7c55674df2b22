"""The run folder: its records, trained versions and clips. No other package has SQL."""
