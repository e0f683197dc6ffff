#!/usr/bin/python3 -I
"""Plays systemctl where there is no systemd: reads real unit files, one supervisor for each unit."""

import contextlib
import ctypes
import os
import pwd
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

UNIT_FOLDERS = [Path("/usr/lib/systemd/system"), Path("/etc/systemd/system")]
SUPERVISORS = Path("/run/units")
LOGS = Path("/var/log/units") / socket.gethostname().partition(".")[0]
PR_SET_CHILD_SUBREAPER = 36
START_SECONDS = 120
STOP_SECONDS = 20
# These go by their short names here: `hub` is gpudesk-hub.service.
OWN_UNITS = ("hub.service", "proxy.service", "portal.service", "worker.service")

Settings = dict[str, list[str]]


def load(unit: str) -> Settings:
    unit = f"gpudesk-{unit}" if unit in OWN_UNITS else unit
    names = list(dict.fromkeys([re.sub(r"@.*\.", "@.", unit), unit]))
    candidates = [folder / name for folder in UNIT_FOLDERS for name in names]
    files = [path for path in candidates if path.is_file()][-1:]
    if not files:
        sys.exit(f"Unit {unit} not found.")
    for path in candidates:
        files += sorted(Path(f"{path}.d").glob("*.conf"))
    instance = unit.partition("@")[2].rpartition(".")[0]
    settings: Settings = {}
    for path in files:
        for key, value in re.findall(r"^(\w+)=(.*)$", path.read_text().replace("\\\n", " "), re.M):
            settings[key] = [*settings.get(key, []), value.replace("%i", instance)] if value else []
    return settings


def environment(settings: Settings) -> dict[str, str]:
    """Only what systemd would give. Nothing comes from whoever ran systemctl."""
    env = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}
    if (user := settings.get("User", [""])[-1]).startswith("gpudesk-"):
        env |= {"USER": user, "LOGNAME": user, "HOME": pwd.getpwnam(user).pw_dir}
    for line in settings.get("Environment", []):
        env.update(word.partition("=")[::2] for word in shlex.split(line))
    for name in settings.get("EnvironmentFile", []):
        if (path := Path(name.lstrip("-"))).is_file():
            for key, value in re.findall(r"^(\w+) *=(.*)$", path.read_text(), re.M):
                env[key] = value.strip("\"' ")
    return env


def arguments(line: str, env: dict[str, str]) -> list[str]:
    line = line.lstrip("-+!").replace("$$", "\0")
    line = re.sub(r"\$\{?(\w+)\}?", lambda match: env.get(match[1], ""), line)
    return shlex.split(line.replace("\0", "$"))


def as_its_account(settings: Settings) -> list[str]:
    """Only for gpudesk's units. Those of FreeIPA count on more of systemd before they can do without root."""
    if not (user := settings.get("User", [""])[-1]).startswith("gpudesk-"):
        return []
    groups = ",".join(settings.get("SupplementaryGroups", []))
    command = ["setpriv", f"--reuid={user}", f"--regid={settings['Group'][-1]}"]
    command.append(f"--groups={groups}" if groups else "--clear-groups")
    for capability in settings.get("AmbientCapabilities", []):
        name = capability.lower().removeprefix("cap_")
        command += [f"--inh-caps=+{name}", f"--ambient-caps=+{name}"]
    return command + (["--no-new-privs"] if settings.get("NoNewPrivileges") == ["yes"] else [])


def supervisor(unit: str) -> int | None:
    with contextlib.suppress(FileNotFoundError, ValueError):
        pid = int((SUPERVISORS / unit).read_text())
        return pid if Path(f"/proc/{pid}").exists() else None
    return None


def is_ready(settings: Settings, notices: socket.socket | None) -> bool:
    if notices:
        with contextlib.suppress(BlockingIOError):
            return b"READY=1" in notices.recv(4096)
        return False
    if "X_ListensOn" in settings:
        # Not a setting of systemd's: the trial's own units name the socket or `:port` that they open.
        place = settings["X_ListensOn"][0]
        selector = ["-x", "src", place] if place.startswith("/") else ["-t", "sport", "=", place]
        return bool(subprocess.check_output(["ss", "-Hln", *selector]))
    if settings.get("Type") == ["dbus"]:
        question = "--system --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.NameHasOwner"
        name = f"string:{settings['BusName'][0]}"
        return b"true" in subprocess.check_output(["dbus-send", *question.split(), name])
    return True


def launch(unit: str, settings: Settings) -> None:
    if unit.endswith(".socket"):
        service = load(unit.replace(".socket", "@.service"))
        path = Path(settings["ListenStream"][0])
        path.parent.mkdir(parents=True, exist_ok=True)
        command = arguments(service["ExecStart"][0], environment(service))
        subprocess.Popen(["systemd-socket-activate", "--inetd", "-a", "-l", path, *command])
        return
    env = environment(settings)
    kind = settings.get("Type", ["simple"])[-1]
    for folder in settings.get("RuntimeDirectory", []):
        Path("/run", folder).mkdir(parents=True, exist_ok=True)
    for line in settings.get("ExecStartPre", []):
        subprocess.run(arguments(line, env), env=env, check="-" not in line[:2])
    notices = None
    # Custodia sends its notice only under a real systemd.
    if kind == "notify" and unit != "ipa-custodia.service":
        notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        notices.bind(f"\0{unit}")
        env["NOTIFY_SOCKET"] = f"@{unit}"
    # SIGPIPE stays ignored, as under systemd.
    command = as_its_account(settings) + arguments(settings["ExecStart"][0], env)
    process = subprocess.Popen(command, env=env, restore_signals=False)
    if kind in ("forking", "oneshot"):
        if process.wait():
            sys.exit(f"{unit} exited with {process.returncode}")
        return
    deadline = time.monotonic() + START_SECONDS
    while not is_ready(settings, notices):
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            sys.exit(f"{unit} did not become ready")
        time.sleep(0.1)


def start(unit: str) -> None:
    if supervisor(unit) or unit.endswith((".target", ".timer")):
        return
    settings = load(unit)
    started, report = os.pipe()
    if os.fork():
        os.close(report)
        if not os.read(started, 1):
            tail = (LOGS / unit).read_text(errors="replace").splitlines()[-15:]
            sys.exit("\n".join([*tail, f"{unit} failed to start."]))
        return
    os.setsid()
    os.chdir("/")
    os.umask(0o022)
    # Daemons that fork away stay this process's children, so it knows when the unit has ended.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    log = os.open(LOGS / unit, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    launch(unit, settings)
    (SUPERVISORS / unit).write_text(str(os.getpid()))
    with contextlib.suppress(BrokenPipeError):
        os.write(report, b"1")
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    (SUPERVISORS / unit).unlink()
    os._exit(0)


def stop(unit: str) -> None:
    asked: set[int] = set()
    deadline = time.monotonic() + STOP_SECONDS
    while pid := supervisor(unit):
        overdue = time.monotonic() > deadline
        for child in map(int, subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()):
            if overdue or child not in asked:
                asked.add(child)
                with contextlib.suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL if overdue else signal.SIGTERM)
        time.sleep(0.05)


def main() -> None:
    SUPERVISORS.mkdir(exist_ok=True)
    LOGS.mkdir(parents=True, exist_ok=True)
    verb, *names = [word for word in sys.argv[1:] if not word.startswith("-")]
    if verb == "list-unit-files":
        for folder in UNIT_FOLDERS:
            print(*(f"{path.name} disabled" for path in folder.iterdir()), sep="\n")
    for name in names:
        unit = name if name.endswith((".service", ".socket", ".target", ".timer")) else f"{name}.service"
        if unit.removeprefix("gpudesk-") in OWN_UNITS:
            unit = unit.removeprefix("gpudesk-")
        if verb in ("is-active", "status"):
            print("active" if supervisor(unit) else "inactive")
            sys.exit(0 if supervisor(unit) else 3)
        if verb == "is-enabled":
            print("disabled")
            sys.exit(1)
        if verb == "try-restart" and not supervisor(unit):
            continue
        if (
            verb in ("stop", "reload")
            or verb.endswith("restart")
            or (verb == "disable" and "--now" in sys.argv)
        ):
            stop(unit)
        if verb == "reload" or verb.endswith("start") or (verb == "enable" and "--now" in sys.argv):
            start(unit)


if __name__ == "__main__":
    main()
