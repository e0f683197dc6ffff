"""A program: `FOLDER... -- COMMAND` runs the command with these folders read-only, in namespaces of its own."""

import ctypes
import os
import sys
from pathlib import Path

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC = 1, 32, 4096, 16384
# The kernel refuses a remount that would drop one of these. statvfs and mount number them alike.
LOCKED = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _protect(folders: list[str]) -> None:
    uid, gid = os.getuid(), os.getgid()
    _call("unshare", CLONE_NEWUSER | CLONE_NEWNS)
    for file, text in {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}.items():
        Path("/proc/self", file).write_text(text)
    for folder in map(os.fsencode, folders):
        _call("mount", folder, folder, None, ctypes.c_ulong(MS_BIND | MS_REC), None)
        flags = MS_REMOUNT | MS_BIND | MS_RDONLY | os.statvfs(folder).f_flag & LOCKED
        _call("mount", None, folder, None, ctypes.c_ulong(flags), None)
    # The working folder may lie in one of them.
    os.chdir(Path.cwd())


def main(arguments: list[str]) -> None:
    cut = arguments.index("--")
    try:
        _protect(arguments[:cut])
    except OSError as error:
        sys.exit(
            f"gpudesk: The data sets cannot be made read-only ({error.strerror}). "
            "Ask the administrator whether this node allows user namespaces."
        )
    # Running notebooks start this with -S, which leaves gpudesk off the path.
    sys.path.append(str(Path(__file__).parents[2]))
    from gpudesk.features.environments.user_packages import execute

    execute(arguments[cut + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:])
