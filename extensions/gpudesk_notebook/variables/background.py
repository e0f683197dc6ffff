"""What goes on in a kernel between cells, and would end with it."""

from __future__ import annotations

import contextlib
import sys
import threading
from pathlib import Path
from typing import Any

from traitlets import EventHandler

# Their threads and processes only serve what a cell does, and start again when needed.
HELPER_MODULES = ("ipykernel", "IPython", "debugpy", "tqdm", "zmq")
HELPER_PROGRAMS = (b"resource_tracker", b"debugpy")


def work(threads_at_start: set[threading.Thread]) -> list[str]:
    threads = [
        each for each in threading.enumerate() if each not in threads_at_start and not _is_helper(each)
    ]
    return [
        *(f"the thread {each.name}" for each in threads),
        *(f"the program {name}" for name in _children()),
        *(["an interactive widget"] if any(map(_calls_back, _widgets())) else []),
    ]


def _widgets() -> list[Any]:
    return list(getattr(sys.modules.get("ipywidgets.widgets.widget"), "_instances", {}).values())


def _calls_back(widget: Any) -> bool:
    """Progress bars are never closed either, but nobody waits for them to answer."""
    observers = widget._trait_notifiers.get("value", {}).get("change", ())
    on_click = getattr(getattr(widget, "_click_handlers", None), "callbacks", ())
    return bool(on_click) or any(not isinstance(each, EventHandler) for each in observers)


def _is_helper(thread: threading.Thread) -> bool:
    owner = getattr(thread, "_target", None) or type(thread)
    is_foreign = type(thread).__name__ == "_DummyThread"
    return is_foreign or str(getattr(owner, "__module__", "")).partition(".")[0] in HELPER_MODULES


def _children() -> list[str]:
    names, own = [], Path("/proc/self").resolve().name
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name, _, rest = (process / "stat").read_text(errors="replace").partition("(")[2].rpartition(")")
            # One that has ended has no command.
            command = (process / "cmdline").read_bytes() if rest.split()[1] == own else b""
            if command and not any(helper in command for helper in HELPER_PROGRAMS):
                names.append(name)
    return names
