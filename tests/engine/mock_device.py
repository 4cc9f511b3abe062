"""A device that computes on the CPU under CUDA's rules, to find misplaced tensors without a GPU.

Its tensors cannot meet a CPU's in one operation, index a CPU's, or become arrays. torch cannot
forget a backend, so import this only in a process of its own.
"""

from functools import partial

import torch
from lightning.pytorch.accelerators import CPUAccelerator
from lightning.pytorch.strategies import SingleDeviceStrategy
from torch.utils import _pytree as tree
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing

aten = torch.ops.aten
INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
FACTORIES = aten.empty.memory_format, aten.empty_strided.default, aten.eye.default
FACTORIES += aten.arange.default, aten.arange.start

# The shapes that were copied to the CPU, and the operations that ran on the device.
fetched, operations = set(), set()


class Backend(backend_registration._DummyBackendModule):
    """It draws from the CPU's generator, so it has no state of its own."""

    def manual_seed(self, seed):
        pass

    def get_rng_state(self, device=None):
        pass

    def set_rng_state(self, state, device=None):
        pass

    def get_amp_supported_dtype(self):
        return [torch.bfloat16, torch.float16]


class Accelerator(CPUAccelerator):
    def setup_device(self, device):
        pass


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, host):
        made = torch.Tensor._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=DEVICE
        )
        made.host = host
        return made

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, *args, **(kwargs or {}))

    def tolist(self):
        return self.cpu().tolist()

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)


def dispatch(operation, *args, **kwargs):
    name = operation.overloadpacket
    if name not in (aten.copy_, aten._has_compatible_shallow_copy_type):
        refuse_mixed_devices(name, args, kwargs)
    hosts, options = tree.tree_map_only(Remote, lambda tensor: tensor.host, (args, kwargs))
    output = operation(*hosts, **options | ({"device": "cpu"} if "device" in kwargs else {}))
    if (kwargs.get("device") or DEVICE).type == "cpu" or (name is aten.copy_ and args[0].is_cpu):
        fetched.add(args[0].shape)
        return output
    operations.add(name.__name__)
    output = tree.tree_map_only(torch.Tensor, Remote, output)
    return return_and_correct_aliasing(operation, args, kwargs, output)


def refuse_mixed_devices(name, args, kwargs):
    """As on CUDA, a CPU may give only scalars, and indices into the device's tensors."""
    indices = args[1] if name in INDEXING and isinstance(args[0], Remote) else []
    for leaf in tree.tree_leaves((args, kwargs)):
        if isinstance(leaf, torch.Generator):
            raise RuntimeError(f"{name} got the generator of a CPU.")
        if isinstance(leaf, torch.Tensor) and leaf.is_cpu:
            written = name.__name__.endswith("_") and leaf is args[0]
            if written or (leaf.ndim and not any(leaf is index for index in indices)):
                raise RuntimeError(f"{name} got tensors on two devices.")


def trainer():
    """Options that put a Trainer on this device."""
    return {"strategy": SingleDeviceStrategy(DEVICE, Accelerator()), "accelerator": "auto"}


backend_registration._setup_privateuseone_for_python_backend("mock", Backend())
DEVICE = torch.device("mock", 0)
library = torch.library.Library("aten", "IMPL")
library.impl("_copy_from", lambda of, to, *_: dispatch(aten.copy_.default, to, of), "PrivateUse1")
for factory in FACTORIES:
    library.impl(factory, partial(dispatch, factory), "PrivateUse1")
