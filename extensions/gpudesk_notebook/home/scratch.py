"""Sends download caches to the site's scratch file system, so that they do not fill the home."""

import os
import pwd
from collections.abc import Mapping
from pathlib import Path

from gpudesk.core.threads import in_own_thread

SECONDS = 5
CACHES = {"HF_HOME": "huggingface", "TORCH_HOME": "torch", "PIP_CACHE_DIR": "pip", "CONDA_PKGS_DIRS": "conda"}
BY_XDG = ("HF_HOME", "TORCH_HOME", "PIP_CACHE_DIR")
FOLDER = "GPUDESK_SCRATCH"


def use(root: str) -> str:
    """Returns a remark if the folder cannot be used."""
    folder = Path(root, pwd.getpwuid(os.getuid()).pw_name)
    try:
        problem = in_own_thread(lambda: _prepare(folder)).result(SECONDS)
    except OSError as error:
        problem = error.strerror or "it gives no answer"
    if problem:
        return f"Your scratch folder {folder} cannot be used: {problem}. Tell the administrator."
    os.environ[FOLDER] = str(folder)
    os.environ.setdefault("SCRATCH", str(folder))
    return ""


def caches(own: Mapping[str, str]) -> dict[str, str]:
    """The variables to add. A cache that the site or the user's login file has placed stays where it is."""
    if not (folder := os.environ.get(FOLDER)):
        return {}
    placed = {*own, *(BY_XDG if "XDG_CACHE_HOME" in own else ())}
    found = {
        variable: f"{folder}/cache/{name}" for variable, name in CACHES.items() if variable not in placed
    }
    if "HF_HOME" in found and "HF_TOKEN_PATH" not in own:
        # A site purges its scratch, and the user would be signed out.
        found["HF_TOKEN_PATH"] = str(Path.home() / ".cache/huggingface/token")
    return found


def _prepare(folder: Path) -> str:
    folder.mkdir(0o700, exist_ok=True)
    # Anyone may have made it first, and could then swap the models and packages in it.
    if folder.stat().st_uid != os.getuid() or folder.lstat().st_uid not in (0, os.getuid()):
        return "it is someone else's"
    (folder / "cache").mkdir(0o700, exist_ok=True)
    return ""
