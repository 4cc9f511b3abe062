"""Many copies of one ordinary network, held and run as one."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from lightning_radfs.ensemble.sizing import check_weights

Weights = dict[str, Tensor]

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "softplus": nn.Softplus,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "identity": nn.Identity,
}
_ELEMENTWISE = {*ACTIVATIONS.values(), nn.Dropout}


class Stack(nn.Module):
    """Each parameter and buffer of a network, with a leading dimension for members.

    Linear layers and activations in a Sequential run as batched products. Any other module runs
    under `vmap`, or member by member where `vmap` has no rule for it, as for GRU and LSTM.
    """

    def __init__(self, network: nn.ModuleDict, members: int) -> None:
        super().__init__()
        # Kept out of the module tree: it gives the shape of the computation, not the weights.
        self.template: nn.ModuleDict
        self.__dict__["template"] = network
        tensors = _tensors(network)
        first: dict[int, str] = {}
        self._keys = {
            name: first.setdefault(id(tensor), name.replace(".", "/"))
            for name, tensor in tensors.items()
        }
        # Stored as [inputs, outputs], a Linear weight gets its gradient without a copy.
        self._transposed = {
            first[id(layer.weight)]
            for layer in network.modules()
            if type(layer) is nn.Linear and id(layer.weight) in first
        }
        self._looped: set[str] = set()
        self.members = members
        self.weights_each = sum(parameter.numel() for parameter in network.parameters())
        check_weights(members * self.weights_each)
        for key, tensor in self._stored(network).items():
            stacked = tensor.new_zeros((members, *tensor.shape))
            if tensor.requires_grad:
                self.register_parameter(key, nn.Parameter(stacked))
            else:
                self.register_buffer(key, stacked)

    def train(self, mode: bool = True) -> Self:
        self.template.train(mode)
        return super().train(mode)

    def weights(self, members: slice | Tensor = slice(None)) -> Weights:
        """Some members' tensors, detached. A slice gives views, which training updates in place."""
        return {key: tensor.detach()[members] for key, tensor in _tensors(self).items()}

    @torch.no_grad()
    def put(self, member: int, network: nn.Module) -> None:
        """Copy an ordinary network into a member."""
        for key, tensor in self._stored(network).items():
            getattr(self, key)[member] = tensor

    @torch.no_grad()
    def get(self, member: int, network: nn.Module) -> None:
        """Copy a member into an ordinary network."""
        for key, tensor in self._stored(network).items():
            tensor.copy_(getattr(self, key)[member])

    @property
    def rowwise(self) -> bool:
        """Whether every layer is known to treat each person apart from the rest of the batch."""
        known = {nn.ModuleDict, nn.Sequential, nn.Linear, *_ELEMENTWISE}
        return all(type(layer) in known for layer in self.template.modules())

    def forward(self, part: str, weights: Weights, inputs: Tensor) -> Tensor:
        """Run the "encoder" or "decoder" of each member on its own `[members, people, ...]`."""
        return self._run(self.template[part], part, weights, inputs)

    def _run(self, layer: nn.Module, path: str, weights: Weights, inputs: Tensor) -> Tensor:
        if type(layer) is nn.Sequential:
            for name, child in layer._modules.items():
                assert child is not None
                inputs = self._run(child, f"{path}.{name}", weights, inputs)
            return inputs
        if type(layer) in _ELEMENTWISE:
            return layer.forward(inputs)
        if type(layer) is nn.Linear and inputs.ndim == 3 and f"{path}.weight" in self._keys:
            weight = weights[self._keys[f"{path}.weight"]]
            if layer.bias is None:
                return torch.bmm(inputs, weight)
            return torch.baddbmm(weights[self._keys[f"{path}.bias"]][:, None], inputs, weight)
        return self._run_any(layer, path, weights, inputs)

    def _run_any(self, layer: nn.Module, path: str, weights: Weights, inputs: Tensor) -> Tensor:
        own = {
            name.removeprefix(f"{path}."): weights[key].mT
            if key in self._transposed
            else weights[key]
            for name, key in self._keys.items()
            if name.startswith(f"{path}.")
        }

        def one(tensors: Weights, rows: Tensor) -> Tensor:
            return functional_call(layer, tensors, (rows,), tie_weights=False)

        if path not in self._looped:
            try:
                return vmap(one, randomness="different")(own, inputs)
            except RuntimeError:
                # A fault of the layer itself is raised again by the loop.
                self._looped.add(path)
        return torch.stack(
            [
                one({name: tensor[member] for name, tensor in own.items()}, rows)
                for member, rows in enumerate(inputs)
            ]
        )

    def _stored(self, network: nn.Module) -> Weights:
        stored = {self._keys[name]: tensor for name, tensor in _tensors(network).items()}
        return {key: t.T if key in self._transposed else t for key, t in stored.items()}


def _tensors(module: nn.Module) -> Weights:
    return {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }
