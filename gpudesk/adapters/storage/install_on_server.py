"""Installs gpudesk's storage helper. Run it as root on the file server, with Python 3.11 or later.

It writes one program, and one line in root's authorized_keys that lets the hub's machine run it and nothing else.
"""

import base64
import os
import shlex
import sys
import tempfile
from pathlib import Path

PROGRAMS = Path("/usr/local/lib")
AUTHORIZED_KEYS = Path("~root/.ssh/authorized_keys")
OLDEST_PYTHON = (3, 11)


def _replace(file: Path, content: bytes, mode: int) -> bool:
    file = file.resolve()
    if file.exists() and file.read_bytes() == content:
        return False
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=str(file.parent))
    with os.fdopen(descriptor, "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fchmod(descriptor, mode)
        os.fsync(descriptor)
    Path(draft).replace(file)
    print(f"Wrote {file}.")
    return True


def install(name: str, program: str, key: str, options: str, folders: "list[str]") -> None:
    if os.geteuid() or sys.version_info < OLDEST_PYTHON:
        sys.exit("Run this as root, with Python 3.11 or later. It may be called python3.11 here.")
    for folder in folders:
        if not Path(folder).is_dir():
            sys.exit(f"This machine has no folder {folder}. Make it, or mend [storage] in the site file.")
    file, keys = PROGRAMS / f"{name}.pyz", AUTHORIZED_KEYS.expanduser()
    # Not a virtual environment's, which someone may delete.
    command = shlex.join([getattr(sys, "_base_executable", sys.executable), "-IS", str(file)])
    lines = keys.read_bytes().splitlines() if keys.exists() else []
    line = f'{options},command="{command}" {key} {name}'.encode()
    others = [old for old in lines if key.encode() not in old and not old.endswith(f" {name}".encode())]
    wanted = lines if line in lines and len(others) == len(lines) - 1 else [*others, line]
    changes = [
        _replace(file, base64.b64decode(program), 0o644),
        _replace(keys, b"".join(each + b"\n" for each in wanted), 0o600),
    ]
    if not any(changes):
        print("Nothing has changed.")
