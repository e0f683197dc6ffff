"""Random states and settings that libraries keep for themselves. Each is a list of calls that bring it back."""

from __future__ import annotations

import contextlib
import logging
import operator
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from gpudesk_notebook.variables import libraries

Call = tuple[str, tuple[Any, ...], dict[str, Any]]
"""A function's dotted name below its module, and its arguments."""

TORCH_FLAGS = (
    *(f"backends.cudnn.{name}" for name in ("enabled", "benchmark", "deterministic", "allow_tf32")),
    "backends.cuda.matmul.allow_tf32",
)


def _call(name: str, *arguments: Any, **options: Any) -> Call:
    return name, arguments, options


def _numpy(numpy: Any) -> Iterator[Call]:
    yield _call("set_printoptions", **numpy.get_printoptions())
    yield _call("seterr", **numpy.geterr())


def _torch(torch: Any) -> Iterator[Call]:
    yield _call("set_default_dtype", torch.get_default_dtype())
    yield _call("set_grad_enabled", torch.is_grad_enabled())
    yield _call("set_anomaly_enabled", torch.is_anomaly_enabled())
    yield _call("set_rng_state", torch.get_rng_state())
    yield _call("_tensor_str.PRINT_OPTS.__dict__.update", vars(torch._tensor_str.PRINT_OPTS))
    # A new hook would otherwise get the number of a restored one, and replace it.
    yield _call(
        f"{__name__}:set_in_torch",
        "utils.hooks.RemovableHandle.next_id",
        torch.utils.hooks.RemovableHandle.next_id,
    )
    for name in TORCH_FLAGS:
        # Newer versions refuse the TF32 flags to someone who has used their successors.
        with contextlib.suppress(RuntimeError):
            yield _call(f"{__name__}:set_in_torch", name, operator.attrgetter(name)(torch))
    if torch.are_deterministic_algorithms_enabled():
        warns = torch.is_deterministic_algorithms_warn_only_enabled()
        yield _call("use_deterministic_algorithms", True, warn_only=warns)
    if (precision := torch.get_float32_matmul_precision()) != "highest":
        yield _call("set_float32_matmul_precision", precision)
    if (device := torch.empty(0).device).type != "cpu":
        yield _call("set_default_device", device)
    if torch.cuda.is_initialized():
        yield _call("cuda.set_device", torch.cuda.current_device())
        yield _call("cuda.set_rng_state_all", torch.cuda.get_rng_state_all())
    else:
        # A seed waits for CUDA's start, which may come only in the next job.
        yield _call("cuda.manual_seed_all", torch.initial_seed())


def set_in_torch(dotted: str, value: object) -> None:
    owner, _, name = dotted.rpartition(".")
    setattr(operator.attrgetter(owner)(sys.modules["torch"]), name, value)


def torch_threads() -> list[Call]:
    return [_call("set_num_threads", sys.modules["torch"].get_num_threads())]


def _pandas(pandas: Any) -> Iterator[Call]:
    for name, option in pandas._config.config._registered_options.items():
        if (value := pandas.get_option(name)) != option.defval:
            yield _call("set_option", name, value)


def _matplotlib(matplotlib: Any) -> Iterator[Call]:
    defaults, now = dict(dict.items(matplotlib.rcParamsOrig)), dict.items(matplotlib.rcParams)
    changed = {name: value for name, value in now if name != "backend" and value != defaults.get(name)}
    yield _call("rcParams.update", changed)


def _logging(_: Any) -> Iterator[Call]:
    """A logger is pickled as its name alone."""
    own = [each for each in logging.root.manager.loggerDict.values() if isinstance(each, logging.Logger)]
    yield _call("disable", logging.root.manager.disable)
    for logger in (logging.root, *own):
        top = logger.name.partition(".")[0]
        is_a_librarys = top in sys.modules and top != "__main__" and not libraries.is_own(top)
        is_a_librarys |= top == "IPKernelApp"
        handlers = [] if is_a_librarys else list(map(_handler, logger.handlers))
        if logger.name != "IPKernelApp" and (logger.level or handlers or not logger.propagate):
            yield _call(f"{__name__}:set_logger", logger.name, logger.level, logger.propagate, handlers)


def _handler(handler: Any) -> tuple[Any, ...]:
    how: tuple[Any, ...]
    if type(handler) is logging.FileHandler:
        how = (logging.FileHandler, (handler.baseFilename, "a", handler.encoding))
    elif type(handler) is logging.StreamHandler:
        how = (logging.StreamHandler, (handler.stream,))
    elif type(handler) is logging.NullHandler:
        how = (logging.NullHandler, ())
    else:
        raise TypeError(f"it has a {type(handler).__name__}")
    return *how, handler.level, handler.formatter, handler.filters


def set_logger(name: str, level: int, propagates: bool, handlers: list[tuple[Any, ...]]) -> None:
    logger = logging.getLogger(name)
    logger.setLevel(level)
    logger.propagate = propagates
    if handlers:
        logger.handlers.clear()
    for kind, arguments, own_level, formatter, filters in handlers:
        logger.addHandler(handler := kind(*arguments))
        handler.level, handler.formatter, handler.filters = own_level, formatter, filters


def set_warnings(filters: list[Any]) -> None:
    warnings.resetwarnings()
    vars(warnings)["filters"][:] = filters


def _not_kept(_: Any) -> Iterator[Call]:
    raise TypeError("gpudesk cannot read them")


# What is random comes last, as the others may draw from it.
BY_MODULE: dict[str, Callable[[Any], Any]] = {
    "sys": lambda module: [_call("setrecursionlimit", module.getrecursionlimit())],
    "decimal": lambda module: [_call("setcontext", module.getcontext())],
    "logging": _logging,
    "numpy": _numpy,
    "pandas": _pandas,
    "matplotlib": _matplotlib,
    "sklearn": lambda module: [_call("set_config", **module.get_config())],
    "tensorflow": _not_kept,
    "cupy": _not_kept,
    "warnings": lambda module: [_call(f"{__name__}:set_warnings", list(module.filters))],
    "torch": _torch,
    "numpy.random": lambda module: [_call("set_state", module.get_state(legacy=False))],
    "random": lambda module: [_call("setstate", module.getstate())],
}


def read(module: str) -> list[Call]:
    with warnings.catch_warnings():
        if module != "warnings":
            warnings.simplefilter("ignore")
        return list(BY_MODULE[module](sys.modules[module]))


def apply(module: str, calls: list[Call]) -> None:
    __import__(module)
    for name, arguments, options in calls:
        owner, _, dotted = name.rpartition(":")
        function: Any = sys.modules[owner or module]
        for part in dotted.split("."):
            function = getattr(function, part)
        function(*arguments, **options)
