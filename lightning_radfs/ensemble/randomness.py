"""Random streams named by keys, so that no draw depends on what ran before it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

# The second number of a key, after the seed.
WEIGHTS, BATCHES, CORRUPTION, LAYERS = 1, 2, 3, 4


@contextmanager
def seeded(device: torch.device, *key: int) -> Iterator[None]:
    """Seed torch's global generators from `key`, and put them back afterwards."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    devices = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(devices, device_type=device.type if devices else "cuda"):
        torch.default_generator.manual_seed(seed)
        if devices:
            torch.get_device_module(device).manual_seed(seed)
        yield
