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
ANY = ("", "*", "0.0.0.0", "::")
TLS_FILES = ("ssl_cert", "ssl_key")
STILL_APPLY = ("req_prologue", "req_epilogue", "environment", "args", "default_url")
ADVICE = {
    "authenticator_class": "People log in with FreeIPA, or through [sso]",
    "admin_users|admin_access": "Put the hub's admins into one of admin_groups",
    "allowed_users|allow_all|blocked_users|whitelist": "The [groups] decide who may log in",
    "db_url": "Give the old database to `gpudesk hub install --take-over`, to keep its notebooks",
    "internal_ssl|internal_certs_location": (
        "Its notebooks need the old certificates: see docs/administer/from-batchspawner.md"
    ),
    "options_form|options_from_form": "Users choose a profile, and in it their GPUs and hours",
    "cmd|batchspawner_singleuser_cmd": "Notebooks run on gpudesk's own Python, and kernels on any other",
    "services|load_roles": "Add those that you still need with .append(), below configure(c)",
    r"\w+_timeout|\w*poll_interval|cleanup_servers|exec_prefix|batch_(query|cancel)_cmd|state_\w+_re": (
        "gpudesk needs no such setting"
    ),
}


class OldHub:
    def __init__(self, path: Path) -> None:
        self.folder = path.absolute().parent
        found, self.not_run = _run(path.absolute())
        self.sections: dict[str, Table] = {
            name: each for name, each in found.items() if isinstance(each, dict)
        }
        self.used: set[tuple[str, str]] = set()
        self.wanted: set[tuple[str, str]] = set()

    def peek(self, section: str, key: str) -> Any:
        return self.sections.get(section, {}).get(key)

    def take(self, section: str, key: str, kind: Any = object) -> Any:
        """The value, if it is of this kind. It then counts as dealt with."""
        value = self.peek(section, key)
        self.wanted.add((section, key))
        if value is None or not isinstance(value, kind):
            return None
        self.used.add((section, key))
        return value


def _run(path: Path) -> Any:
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
    return json.loads(done.stdout)


def carry_over_hub(draft: Draft, old: OldHub) -> list[str]:
    """Returns the groups that the old hub let in."""
    hub = draft.settings["hub"]
    _carry_over_public_address(draft, old)
    _carry_over_api_address(draft, old)
    hub["subdomains"] = False
    draft.comments |= {
        "hub.batchspawner_port": "The old hub's hub_port, which its notebooks still call. "
        "Take this out when the last of them has ended.",
        "hub.subdomains": "Off, so that those notebooks keep their addresses. Then take this out too: without "
        "subdomains, one user's server can act in another's browser.",
    }
    if old.take("JupyterHub", "allow_named_servers", bool):
        limit = old.peek("JupyterHub", "named_server_limit_per_user")
        if isinstance(limit, int) and 0 < limit <= 100:
            hub["named_servers"] = old.take("JupyterHub", "named_server_limit_per_user")
        else:
            hub["named_servers"] = 3
            old.take("JupyterHub", "named_server_limit_per_user")
            draft.not_carried_over.append(
                "named_server_limit_per_user, or its absence: hub.named_servers is 3."
            )
    draft.settings["admin_groups"] = _groups(draft, old, "admin_groups")
    return _groups(draft, old, "allowed_groups")


def _carry_over_public_address(draft: Draft, old: OldHub) -> None:
    hub = draft.settings["hub"]
    address, port = _address(old, "bind_url", "ip", "port", 8000)
    address = "127.0.0.1" if address in ("localhost", "::1") else "0.0.0.0" if address in ANY else address
    hub["listen"] = f"{address if address.startswith('127.') else '127.0.0.1'}:{port}"
    if all(isinstance(old.peek("JupyterHub", k), str) and old.peek("JupyterHub", k) for k in TLS_FILES):
        if not re.fullmatch(r"[0-9.]+", address):
            draft.not_carried_over.append(f"Listening only on {address}: hub.listen takes an IPv4 address.")
            address = "0.0.0.0"
        hub["listen"] = f"{address}:{port}"
        hub["certificate"], hub["key"] = (str(old.folder / old.take("JupyterHub", k)) for k in TLS_FILES)
    elif not address.startswith("127."):
        draft.not_carried_over.append(
            "Plain HTTP on the network: gpudesk serves it only to a proxy on this machine."
        )
    if public := re.fullmatch(r"(https?://[\w.:-]+)/?", str(old.peek("JupyterHub", "public_url"))):
        hub["public_url"] = public[1]
        old.take("JupyterHub", "public_url")


def _carry_over_api_address(draft: Draft, old: OldHub) -> None:
    """Notebooks call the address that they are told, or else the one on which the hub listens."""
    hub = draft.settings["hub"]
    bound, port = _address(old, "hub_bind_url", "hub_ip", "hub_port", 8081)
    told, told_port = _address(old, "hub_connect_url", "hub_connect_ip", "hub_connect_port", port)
    host = told or bound
    if is_valid(HostName, host) and not re.match(r"127\.|localhost$|0\.0\.0\.0$", host):
        hub["host"] = host
    elif host not in ANY:
        draft.not_carried_over.append(f"The hub's address {host}: nodes call it as {hub['host']}.")
    if port >= 1024:
        hub["batchspawner_port"] = port
    if told_port != port or port < 1024:
        draft.not_carried_over.append(
            f"The port {told_port}, on which the old hub's notebooks call it. They cannot be taken over."
        )


def _address(old: OldHub, url_key: str, host_key: str, port_key: str, usual: int) -> tuple[str, int]:
    host, port = old.take("JupyterHub", host_key, str), old.take("JupyterHub", port_key, int | str)
    try:
        url = urlsplit(old.take("JupyterHub", url_key, str) or "")
        number = url.port or {"http": 80, "https": 443}.get(url.scheme) or int(port or usual)
    except ValueError:
        raise Refusal(f"JupyterHub.{url_key} or {port_key} has no valid port.", "Mend it.") from None
    is_socket = "unix" in url.scheme
    if is_socket or url.path.strip("/"):
        old.used.discard(("JupyterHub", url_key))
    return (not is_socket and url.hostname) or host or "", number


def _groups(draft: Draft, old: OldHub, key: str) -> list[str]:
    sections = [name for name in old.sections if name.endswith("Authenticator")]
    groups = [str(group) for section in sections for group in old.take(section, key, list) or []]
    # LDAPAuthenticator names FreeIPA's groups by their DN.
    groups = [re.sub(r"(?i)^cn=([^,]+),\s*cn=groups,\s*cn=accounts,.*", r"\1", group) for group in groups]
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
            elif (section, key) in old.wanted:
                advice = "The site file cannot take its value"
            elif section == "SbatchForm":
                advice = "Set the profiles' sizes and the groups' limits to match"
            by_advice.setdefault(advice or "The site file has no such key", []).append(f"{section}.{key}")
    draft.not_carried_over += [f"{', '.join(keys)}: {advice}." for advice, keys in by_advice.items()]
    draft.not_carried_over += old.not_run
