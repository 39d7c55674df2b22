"""Detectors, and the runtimes that execute them."""

import logging

# Without a GPU, Triton is left out of the install. PyTorch then warns of a feature that nothing here uses.
logging.getLogger("torch.utils.flop_counter").setLevel(logging.ERROR)
