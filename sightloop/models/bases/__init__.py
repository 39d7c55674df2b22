"""The generic detectors, a module for each family. `base.open_base` chooses among them."""
