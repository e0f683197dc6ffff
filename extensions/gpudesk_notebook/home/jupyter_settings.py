"""The user's own Jupyter settings. They are read in a process apart, and the server takes only the harmless ones.

As a program, `FILE RESULT` writes what one file sets.
"""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpudesk_notebook.job import job_folder

SECONDS = 10
FILES = [f"jupyter_{app}config.{kind}" for app in ("", "server_", "lab_") for kind in ("py", "json")]
Settings = dict[tuple[str, str], Any]


def _is(*kinds: type) -> Callable[[Any], bool]:
    return lambda value: type(value) in kinds


def _are_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def _is_folder(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("/") and os.access(f"{value}/", os.R_OK | os.X_OK)


def _names_shell(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["shell_command"] and _are_words(value["shell_command"])


FOR_CONTENTS = {
    **dict.fromkeys(["allow_hidden", "always_delete_dir"], _is(bool)),
    "hide_globs": _are_words,
}
ALLOWED: dict[str, dict[str, Callable[[Any], bool]]] = {
    "ServerApp": {"root_dir": _is_folder, "terminado_settings": _names_shell},
    "ContentsManager": FOR_CONTENTS,
    "FileContentsManager": FOR_CONTENTS,
    "KernelManager": {"transport": lambda value: value in ("ipc", "tcp")},
    "MappingKernelManager": {
        **dict.fromkeys(["cull_idle_timeout", "cull_interval"], _is(int)),
        **dict.fromkeys(["cull_connected", "cull_busy"], _is(bool)),
    },
    "ZMQChannelsWebsocketConnection": dict.fromkeys(
        ["iopub_data_rate_limit", "iopub_msg_rate_limit", "rate_limit_window"], _is(int, float)
    ),
}
ALLOWED["ServerApp"] |= ALLOWED["ZMQChannelsWebsocketConnection"]


def read(folder: Path) -> tuple[Settings, list[str]]:
    """The settings to use, and a remark on each file that was ignored in whole or in part."""
    settings: Settings = {}
    remarks = list(_set_damaged_layouts_aside(folder))
    for file in (folder / name for name in FILES if os.path.lexists(folder / name)):
        found = _load(file)
        if found is None:
            remarks.append(f"{shown(file)} was ignored: it fails or does not end.")
            continue
        taken = {(s, key): value for s, key, value in found if ALLOWED.get(s, {}).get(key, _is())(value)}
        settings |= taken
        if rest := [f"{section}.{key}" for section, key, _ in found if (section, key) not in taken]:
            more = f" and {len(rest) - 1} more" if rest[1:] else ""
            remarks.append(f"In {shown(file)}, {rest[0]}{more} cannot work here, and had to be ignored.")
    return settings, remarks


def is_unusable(folder: Path) -> bool:
    """Such as a link to a folder that has been purged. One that does not exist yet is fine."""
    return os.path.lexists(folder) and not _is_folder(str(folder.absolute()))


def shown(file: Path) -> str:
    return f"~/{file.relative_to(Path.home())}" if file.is_relative_to(Path.home()) else str(file)


def _load(file: Path) -> list[tuple[str, str, Any]] | None:
    result = job_folder.path(f"{file.name}.result")
    with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
        if file.is_file():
            program = [*job_folder.module_command("home.jupyter_settings"), str(file), str(result)]
            subprocess.run(program, stdin=subprocess.DEVNULL, timeout=SECONDS, check=True)
            return list(json.loads(result.read_text()))
    return None


def _set_damaged_layouts_aside(folder: Path) -> Iterator[str]:
    """A full home leaves them empty, and JupyterLab then keeps no layout at all."""
    with contextlib.suppress(OSError):
        for file in folder.glob("lab/workspaces/*.jupyterlab-workspace"):
            try:
                json.loads(file.read_bytes() if file.is_file() else b"")["metadata"]["id"]
            except (ValueError, KeyError, TypeError):
                file.replace(file.with_suffix(".damaged"))
                yield f"The layout in {shown(file.parent)} was damaged, and had to be ignored."


def main(file: str, result: str) -> None:
    from traitlets.config.loader import JSONFileConfigLoader, PyFileConfigLoader

    loader = PyFileConfigLoader if file.endswith(".py") else JSONFileConfigLoader
    config = loader(Path(file).name, path=str(Path(file).parent)).load_config()
    found = [
        (section, key, value)
        for section, values in config.items()
        if isinstance(values, dict)
        for key, value in values.items()
    ]
    # What is not plain data, such as a hook, passes no check.
    Path(result).write_text(json.dumps(found, default=lambda _: None, skipkeys=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
