"""The settings of the JupyterHub that gpudesk is to replace, apart from its spawner's."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gpudesk.app.init.draft import Draft, Table, is_valid
from gpudesk.app.init.groups import can_be_named
from gpudesk.core.errors import Refusal
from gpudesk.core.settings.values import HostName

SECONDS = 60
STILL_APPLY = ("req_prologue", "req_epilogue", "environment", "args", "default_url")
ADVICE = {
    "authenticator_class": "People log in with FreeIPA, or through [sso]",
    "admin_users|admin_access": "Put the hub's admins into one of admin_groups",
    "allowed_users|allow_all|blocked_users|whitelist": "The [groups] decide who may log in",
    "db_url": "Give the old database to `gpudesk hub install --take-over`, to keep its notebooks",
    "internal_ssl|internal_certs_location": (
        "Its notebooks need the old certificates: see docs/administer/from-batchspawner.md"
    ),
    "cmd|batchspawner_singleuser_cmd": "Notebooks run on gpudesk's own Python, and kernels on any other",
    "services|load_roles": "Add those that you still need with .append(), below configure(c)",
    r"\w+_timeout|\w*poll_interval|cleanup_servers|exec_prefix|batch_(query|cancel)_cmd|state_\w+_re": (
        "gpudesk needs no such setting"
    ),
}


class OldHub:
    def __init__(self, path: Path) -> None:
        self.folder = path.absolute().parent
        self.sections = _run(path.absolute())
        self.used: set[tuple[str, str]] = set()

    def peek(self, section: str, key: str) -> Any:
        return self.sections.get(section, {}).get(key)

    def take(self, section: str, key: str, kind: Any = object) -> Any:
        """The value, if it is of this kind. It then counts as dealt with."""
        value = self.peek(section, key)
        if value is None or not isinstance(value, kind):
            return None
        self.used.add((section, key))
        return value


def _run(path: Path) -> dict[str, Table]:
    if not path.is_file():
        raise Refusal(f"There is no file {path}.", "Give the path of the old hub's jupyterhub_config.py.")
    command = [sys.executable, "-P", "-m", "gpudesk.app.init.run_old_config", str(path)]
    next_step = "Nothing was written. Mend that in a copy of the file, and give the copy."
    try:
        done = subprocess.run(
            command,
            cwd=path.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Refusal(f"{path} ran for more than {SECONDS} s.", next_step) from None
    if done.returncode or not done.stdout:
        raise Refusal(f"{path} failed: {['it ended early', *done.stderr.splitlines()][-1]}.", next_step)
    return {name: table for name, table in json.loads(done.stdout).items() if isinstance(table, dict)}


def carry_over_hub(draft: Draft, old: OldHub) -> list[str]:
    """Returns the groups that the old hub let in."""
    hub = draft.settings["hub"]
    address, port = _address(old, "bind_url", "ip", "port", 8000)
    _, old_api_port = _address(old, "hub_bind_url", "hub_ip", "hub_port", 8081)
    host, _ = _address(old, "hub_connect_url", "hub_connect_ip", "hub_connect_port", 0)
    hub["host"] = host if is_valid(HostName, host) else hub["host"]
    hub["listen"] = f"127.0.0.1:{port}"
    if all(isinstance(old.peek("JupyterHub", key), str) for key in ("ssl_cert", "ssl_key")):
        hub["listen"] = f"{address if re.fullmatch(r'[0-9.]+', address) else '0.0.0.0'}:{port}"
        hub["certificate"], hub["key"] = (
            str(old.folder / old.take("JupyterHub", k)) for k in ("ssl_cert", "ssl_key")
        )
    elif not address.startswith(("127.", "localhost")):
        draft.not_carried_over.append(
            "Plain HTTP on the network: gpudesk serves it only to a proxy on this machine."
        )
    if public := re.fullmatch(r"(https?://[\w.:-]+)/?", str(old.peek("JupyterHub", "public_url"))):
        hub["public_url"] = public[1]
        old.take("JupyterHub", "public_url")
    hub["batchspawner_port"] = old_api_port
    hub["subdomains"] = False
    draft.comments |= {
        "hub.batchspawner_port": "The old hub's hub_port, which its notebooks still call. "
        "Take this out when the last of them has ended.",
        "hub.subdomains": "Off, so that those notebooks keep their addresses. Then take this out too: without "
        "subdomains, one user's server can act in another's browser.",
    }
    if old.take("JupyterHub", "allow_named_servers", bool):
        hub["named_servers"] = min(100, old.take("JupyterHub", "named_server_limit_per_user", int) or 3)
    draft.settings["admin_groups"] = _groups(draft, old, "admin_groups")
    return _groups(draft, old, "allowed_groups")


def _address(old: OldHub, url_key: str, host_key: str, port_key: str, usual: int) -> tuple[str, int]:
    host, port = old.take("JupyterHub", host_key, str), old.take("JupyterHub", port_key, int | str)
    try:
        url = urlsplit(old.take("JupyterHub", url_key, str) or "")
        number = url.port or {"http": 80, "https": 443}.get(url.scheme) or int(port or usual)
    except ValueError:
        raise Refusal(f"JupyterHub.{url_key} or {port_key} has no valid port.", "Mend it.") from None
    if url.path.strip("/"):
        old.used.discard(("JupyterHub", url_key))
    return url.hostname or host or "", number


def _groups(draft: Draft, old: OldHub, key: str) -> list[str]:
    sections = [name for name in old.sections if name.endswith("Authenticator")]
    groups = [str(group) for section in sections for group in old.take(section, key, list) or []]
    if odd := [group for group in groups if not can_be_named(group)]:
        draft.not_carried_over.append(f"{key}: a site file cannot have the groups {', '.join(odd)}.")
    return [group for group in groups if group not in odd]


def note_unused_settings(draft: Draft, old: OldHub) -> None:
    """By name only: a value may be a secret, and everyone can read the site file."""
    by_advice: dict[str, list[str]] = {}
    for section, table in old.sections.items():
        for key in (key for key in table if table[key] is not None and (section, key) not in old.used):
            advice = next((words for keys, words in ADVICE.items() if re.fullmatch(keys, key)), "")
            if key in STILL_APPLY and section.endswith(("Spawner", "SpawnerBase")):
                advice = "Copy this into gpudesk's jupyterhub_config.py, below configure(c), where it works as before"
            by_advice.setdefault(advice or "The site file has no such key", []).append(f"{section}.{key}")
    draft.not_carried_over += [f"{', '.join(keys)}: {advice}." for advice, keys in by_advice.items()]
