"""PyTorch's tensors and optimisers, with what their own pickles drop: shared memory, gradients and hooks."""

from __future__ import annotations

import functools
import importlib
import sys
from typing import Any

from gpudesk_notebook.variables import memory
from gpudesk_notebook.variables.memory import Block, Memory

NO_GRAPH = (
    "gpudesk restored this tensor's value, but not the computation that made it. "
    "Run the forward pass again before backward()."
)
HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


def reduce_storage(storage: Any, blocks: Memory) -> Any:
    if storage.device.type == "meta":
        return NotImplemented
    block = Block(str(storage.device), storage.data_ptr(), storage.nbytes(), layout=None, owns=True)
    return memory.block, (blocks.number_of(("storage", storage._cdata), storage, block),)


def reduce_typed_storage(storage: Any, _: Memory) -> Any:
    kind: Any = type(storage)
    make = functools.partial(kind, wrap_storage=storage._untyped_storage, dtype=storage.dtype, _internal=True)
    return make, ()


def reduce_tensor(tensor: Any, _: Memory) -> Any:
    torch = sys.modules["torch"]
    is_lazy = isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)
    is_wrapper = type(tensor).__torch_dispatch__ != torch.Tensor.__torch_dispatch__
    if is_lazy or is_wrapper or tensor.is_meta:
        return NotImplemented
    has_graph = tensor.grad_fn is not None
    gradient = tensor.grad if tensor.is_leaf or tensor.retains_grad else None
    hooks = {name: own for name in HOOKS if (own := getattr(tensor, name, None)) is not None}
    if tensor.layout != torch.strided or tensor.is_quantized or tensor.is_nested:
        make, arguments = tensor.detach().__reduce_ex__(2)[:2]
    else:
        place = (tensor.storage_offset(), tuple(tensor.shape), tensor.stride())
        make, arguments = (
            on_storage,
            (tensor.untyped_storage(), tensor.dtype, place, tensor.is_conj(), tensor.is_neg()),
        )
    how = (type(tensor), tensor.requires_grad, has_graph, make, arguments)
    return finished, how, (gradient, hooks, vars(tensor)), None, None, set_state


def on_storage(
    storage: Any, dtype: Any, place: tuple[Any, ...], is_conjugate: bool, is_negative: bool
) -> Any:
    torch = importlib.import_module("torch")
    tensor = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *place)
    tensor = tensor.conj() if is_conjugate else tensor
    return torch._neg_view(tensor) if is_negative else tensor


def finished(kind: Any, requires_grad: bool, has_graph: bool, make: Any, arguments: Any) -> Any:
    torch = importlib.import_module("torch")
    tensor = make(*arguments)
    if not has_graph:
        is_plain = kind is torch.Tensor
        return (
            tensor.requires_grad_(requires_grad)
            if is_plain
            else torch.Tensor._make_subclass(kind, tensor, requires_grad)
        )
    # As a leaf, its backward() would do nothing, and say nothing.
    with torch.enable_grad():
        tensor = _without_graph().apply(torch.empty(0, requires_grad=True), [tensor])
        return tensor if kind is torch.Tensor else tensor.as_subclass(kind)


@functools.cache
def _without_graph() -> Any:
    def backward(*_: Any) -> None:
        raise RuntimeError(NO_GRAPH)

    methods = {"forward": staticmethod(lambda _, leaf, held: held[0]), "backward": staticmethod(backward)}
    return type("Restored", (importlib.import_module("torch").autograd.Function,), methods)


def set_state(tensor: Any, state: tuple[Any, dict[str, Any], dict[str, Any]]) -> None:
    gradient, hooks, attributes = state
    if gradient is not None:
        tensor.grad = gradient
    # The very dictionaries, since their handles point to them.
    for name, functions in hooks.items():
        setattr(tensor, name, functions)
    vars(tensor).update(attributes)


def reduce_optimiser(optimiser: Any, _: Memory) -> Any:
    """Its own state has only three attributes: no hooks, and nothing of a subclass's."""
    if type(optimiser).__getstate__ is not sys.modules["torch"].optim.Optimizer.__getstate__:
        return NotImplemented
    return object.__new__, (type(optimiser),), vars(optimiser), None, None, set_optimiser


def set_optimiser(optimiser: Any, attributes: dict[str, Any]) -> None:
    # Not a subclass's __setstate__, which converts older states.
    importlib.import_module("torch").optim.Optimizer.__setstate__(optimiser, attributes)
