"""Reads a course's Git repository, without any setting or credential of this machine's. Its calls block."""

import base64
import os
import shutil
import subprocess
import tempfile
from urllib.parse import urlsplit

from gpudesk.core.errors import Refusal, Unavailable
from gpudesk.features.courses import bundles

ASK_SECONDS, FETCH_SECONDS = 15, 120
NO_CONNECTION = ("resolve", "unable to look up", "connect", "timed out", "certificate", "error: 5")


def head_of(address: str, credential: str = "") -> str:
    """The latest commit. `credential` is USER:TOKEN."""
    listed = _git(address, credential, "ls-remote", "--", address, "HEAD", seconds=ASK_SECONDS)
    if not listed.split():
        raise Refusal("The material's repository is empty.", "Push something to its main branch first.")
    return listed.split()[0].decode(errors="replace")[:64]


def files_of(address: str, credential: str) -> bytes:
    """As they are now, packed. The history stays behind, as it may hold solutions."""
    with tempfile.TemporaryDirectory(prefix="gpudesk-material-") as folder:
        _git(address, credential, "clone", "--quiet", "--bare", "--depth=1", "--", address, folder)
        listed = _git(address, "", "-C", folder, "ls-tree", "-r", "-l", "-z", "HEAD").decode(errors="replace")
        entries = (entry.split(None, 4) for entry in listed.split("\0") if entry)
        plain = {
            path: (name, int(size))
            for mode, _, name, size, path in entries
            if mode.startswith("100") and not any(map(bundles.is_left_out, path.split("/")))
        }
        bundles.check((path, size) for path, (_, size) in plain.items())
        return bundles.pack(
            {
                path: _git(address, "", "-C", folder, "cat-file", "blob", name)
                for path, (name, _) in plain.items()
            }
        )


def _git(address: str, credential: str, *arguments: str, seconds: int = FETCH_SECONDS) -> bytes:
    if not shutil.which("git"):
        raise Unavailable("The hub's machine has no Git.", "Ask the administrator to install it.")
    kept = {
        name: value for name, value in os.environ.items() if name == "PATH" or name.lower().endswith("_proxy")
    }
    settings = {
        "GIT_ALLOW_PROTOCOL": "http:https:git",
        "GIT_TERMINAL_PROMPT": "0",
        "HOME": "/nonexistent",
        "LC_ALL": "C",
    }
    if credential:
        # In the environment, which other accounts cannot read, and for this address alone.
        header = f"Authorization: Basic {base64.b64encode(credential.encode()).decode()}"
        own = {"http.extraHeader": header, "http.followRedirects": "false"}
        settings["GIT_CONFIG_COUNT"] = str(len(own))
        for number, (key, value) in enumerate(own.items()):
            settings |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    host = urlsplit(address).hostname
    limited = ["timeout", "--signal=KILL", str(seconds), "prlimit", f"--fsize={bundles.MOST_BYTES}", "git"]
    done = subprocess.run(
        [*limited, *arguments], env=kept | settings, stdin=subprocess.DEVNULL, capture_output=True
    )
    said = done.stderr.decode(errors="replace").lower()
    if not done.returncode:
        return done.stdout
    if "index-pack" in said:
        raise Refusal(f"The material has more than {bundles.MOST_BYTES // 10**6} MB.", bundles.TAKE_OUT)
    if done.returncode < 0 or any(words in said for words in NO_CONNECTION):
        raise Unavailable(f"The hub cannot reach {host}, which has the material.", "Check the address.")
    if credential:
        raise Refusal(
            f"{host} has no repository at that address, or does not take the token.",
            "Give the address that it shows for cloning, which may end in .git, and a token that may read.",
        )
    raise Refusal(
        f"{host} has no public repository at that address.", "Check it. A private one needs a token."
    )
