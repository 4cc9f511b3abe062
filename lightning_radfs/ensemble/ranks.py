"""Share independent work among the processes that Lightning started."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import distributed

from lightning_radfs.errors import InputError
from lightning_radfs.stats.sources import Item, Output


@dataclass(frozen=True)
class Ranks:
    """This process among all. Calling it is the `Spread` of `stats.sources`."""

    rank: int
    size: int
    device: torch.device

    def __call__(self, work: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
        if self.size == 1:
            return [work(item) for item in items]
        mine: list[Output] | InputError
        try:
            mine = [work(item) for item in items[self.rank :: self.size]]
        except InputError as error:
            # Raised on every rank, or the others would wait for this one.
            mine = error
        shares = self.gather(mine, self.device)
        for share in shares:
            if isinstance(share, InputError):
                raise share
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def gather(self, value: Any, device: torch.device | str) -> list[Any]:
        """Every rank's value, with the others' tensors on `device`."""
        if self.size == 1:
            return [value]
        # Plain pickling would put each tensor back on the sender's GPU.
        buffer = io.BytesIO()
        torch.save(value, buffer, pickle_protocol=4)
        sizes = [0] * self.size
        distributed.all_gather_object(sizes, buffer.tell())
        payloads = [torch.empty(size, dtype=torch.uint8, device=self.device) for size in sizes]
        payloads[self.rank] = torch.frombuffer(buffer.getbuffer(), dtype=torch.uint8).to(
            self.device
        )
        for rank, payload in enumerate(payloads):
            distributed.broadcast(payload, rank)
        return [
            value
            if rank == self.rank
            else torch.load(io.BytesIO(payload.cpu().numpy().data), device, weights_only=False)
            for rank, payload in enumerate(payloads)
        ]

    def share(self, items: int, rank: int) -> range:
        """A rank's run of `range(items)`. Rank 0's is the first, and no other is longer."""
        each, extra = divmod(items, self.size)
        start = rank * each + min(rank, extra)
        return range(start, start + each + (rank < extra))
