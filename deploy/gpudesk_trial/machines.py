"""The trial's machines. They share one root, and each has its own namespaces, name and address."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpudesk.core.errors import Refusal
from gpudesk_trial import progress
from gpudesk_trial.layout import (
    DOMAIN,
    FOREIGN,
    LOGS,
    ROOT,
    RUNNING,
    SCRIPTS,
    SUBNET,
    slurm_commands,
    slurm_conf,
    write,
)

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/root",
    "LC_ALL": "C.UTF-8",
    "DEBIAN_FRONTEND": "noninteractive",
    "container": "gpudesk-trial",
}
NAMESPACES = ["--mount", "--pid", "--uts", "--ipc"]
# A set-up that is killed must not leave a build running under the next one.
DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]


def shell_environment() -> dict[str, str]:
    """With what the site's profile adds for Slurm."""
    slurm = {"PATH": f"{slurm_commands()}:{ENVIRONMENT['PATH']}", "SLURM_CONF": slurm_conf()}
    return ENVIRONMENT | (slurm if FOREIGN.exists() else {})


def run_once(*command: str, online: Mapping[str, str] | None = None, root: Path = ROOT) -> None:
    """Run a command in the root, on no machine. Given `online` settings, it has the host's network."""
    unshare = ["unshare", "--kill-child", *NAMESPACES, *(["--net"] if online is None else [])]
    enter = ["sh", str(SCRIPTS / "enter.sh"), str(root), "none" if online is None else "host"]
    progress.run(
        # The shell stays as first process: one that changes its uid, as apt does, no longer dies with us.
        [*DIES_WITH_US, *unshare, *enter, "sh", "-c", '"$@"; exit', "run", *command],
        env={**ENVIRONMENT, **(online or {})},
        what=" ".join(command)[:60].strip(),
    )


@dataclass(frozen=True)
class Machine:
    name: str
    number: int

    @property
    def address(self) -> str:
        return f"{SUBNET}.{self.number}"

    @property
    def full_name(self) -> str:
        return f"{self.name}.{DOMAIN}"

    @property
    def pid(self) -> int | None:
        """The host's id for this machine's first process, while that runs."""
        with contextlib.suppress(OSError, IndexError):
            at_boot = (RUNNING / f"{self.name}.stat").read_text()
            pid = int(at_boot.split()[0])
            now = Path(f"/proc/{pid}/stat").read_text()
            # The start time tells it from a later process that got the same id.
            if _stat_fields(now)[19] == _stat_fields(at_boot)[19] and _stat_fields(now)[0] != "Z":
                return pid
        return None

    @property
    def is_up(self) -> bool:
        return self.pid is not None and self.path("/run/up").exists()

    def path(self, path: str) -> Path:
        """The host's name for a path on this machine, whose /run, /tmp and /dev are its own."""
        return Path(f"/proc/{self.pid}/root") / path.lstrip("/")

    def command(self, *command: str) -> list[str]:
        if self.pid is None:
            raise Refusal(f"The trial's machine {self.name} is not running.", "Run `gpudesk trial up`.")
        enter = ["nsenter", f"--target={self.pid}", *NAMESPACES, "--net", "--cgroup"]
        return [*self._in_cgroups(), *enter, *command]

    def run(self, *command: str, stdin: str = "", env: Mapping[str, str] | None = None) -> None:
        what = f"{self.name}: {' '.join(command)[:60].strip()}"
        progress.run(
            self.command(*command), env={**shell_environment(), **(env or {})}, stdin=stdin, what=what
        )

    def boot(self, cgroups: Sequence[Path] = ()) -> None:
        """Start the machine afresh. It counts as up only after `mark_up`."""
        self.power_off()
        self.join_cgroups(cgroups)
        root = FOREIGN.resolve() / self.name if FOREIGN.exists() else ROOT
        record = 'read -r stat </proc/self/stat; echo "$stat" >"$0"; exec sh "$@"'
        command = [
            *self._in_cgroups(),
            *["unshare", "--fork", *NAMESPACES, "--net", "--cgroup"],
            *["sh", "-c", record, str(RUNNING / f"{self.name}.stat"), str(SCRIPTS / "enter.sh"), str(root)],
            *["none", "sh", "-ec", "touch /run/entered; exec catatonit -P"],
        ]
        LOGS.mkdir(exist_ok=True)
        log = LOGS / f"boot-{self.name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                command,
                env=ENVIRONMENT,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        while not (self.pid and self.path("/run/entered").exists()):
            if process.poll() is not None:
                raise Refusal(
                    f"The machine {self.name} did not start: {log.read_text().strip()}.",
                    "The trial needs a host where root may make namespaces and mounts.",
                )
            time.sleep(0.02)
        self.run("sh", "-ec", f"hostname {self.name}; ip link set lo up")

    def allow_sandboxes(self) -> None:
        """Linux lets a user mount /proc only where one lies uncovered, and the machine's own has /proc/sys covered."""
        self.run(
            "sh",
            "-ec",
            "[ -d /run/whole ] || { mkdir -m 700 /run/whole /run/whole/proc; mount -t proc proc /run/whole/proc; }",
        )

    def join_cgroups(self, folders: Sequence[Path]) -> None:
        """Whatever runs on this machine from now on starts in these."""
        write(RUNNING / f"{self.name}.cgroups", "\n".join(map(str, folders)))

    def mark_up(self) -> None:
        self.path("/run/up").touch()

    def power_off(self) -> None:
        """End the first process, and with it everything on the machine."""
        if pid := self.pid:
            os.kill(pid, signal.SIGKILL)
            while self.pid:
                time.sleep(0.02)

    def plug_into(self, switch: "Machine") -> None:
        """Give the machine its address, on the bridge that `switch` holds."""
        if self == switch:
            self.run("ip", "link", "add", "eth0", "type", "bridge")
        else:
            port = f"port{self.number}"
            steps = (
                # The kernel may not yet have removed the port of the machine's last life.
                f"ip link delete {port} 2>/dev/null || true;"
                f"ip link add {port} type veth peer name eth0 netns /proc/self/fd/3;"
                f"ip link set {port} master eth0 up"
            )
            with_our_network = ["sh", "-c", f'exec "$@" 3</proc/{self.pid}/ns/net', "connect"]
            command = [*with_our_network, *switch.command("sh", "-ec", steps)]
            progress.run(command, env=ENVIRONMENT, what=f"connect {self.name}")
        # A fixed hardware address keeps the others' ARP entries right across a reboot.
        link = f"link set eth0 address 02:00:00:00:00:{self.number:02x} up"
        self.run("ip", "-batch", "-", stdin=f"{link}\naddress add {self.address}/24 dev eth0\n")

    def _in_cgroups(self) -> list[str]:
        listed = RUNNING / f"{self.name}.cgroups"
        folders = listed.read_text().splitlines() if listed.exists() else []
        join = 'while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"'
        return ["sh", "-ec", join, "join", *folders, "--"] if folders else []


def _stat_fields(stat: str) -> list[str]:
    return stat.rpartition(")")[2].split()


INTERFACE = Machine("interface", 1)
IPA = Machine("ipa", 2)


def node_machines(names: Sequence[str]) -> list[Machine]:
    return [Machine(name, 11 + index) for index, name in enumerate(names)]


def booted() -> list[Machine]:
    """Every machine that may be running, whichever site it came from."""
    return [Machine(path.stem, 0) for path in RUNNING.glob("*.stat")]


def hosts_file(nodes: Sequence[Machine]) -> str:
    lines = [f"{machine.address} {machine.full_name} {machine.name}" for machine in [INTERFACE, IPA, *nodes]]
    return "\n".join(["127.0.0.1 localhost", "::1 localhost", *lines, ""])


def as_account(user: str, command: list[str]) -> list[str]:
    script = """
        user=$1; shift
        entry=$(getent passwd -- "$user") || { echo "The trial has no account $user." >&2; exit 1; }
        export USER="$user" LOGNAME="$user" HOME="$(echo "$entry" | cut -d: -f6)"
        exec setpriv --reuid="$user" --regid="$(echo "$entry" | cut -d: -f4)" --init-groups \\
            sh -c 'cd 2>/dev/null; exec "$@"' exec "$@"
    """
    return ["sh", "-c", script, "exec", user, *command]
