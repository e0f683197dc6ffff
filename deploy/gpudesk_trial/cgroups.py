"""A cgroup subtree for each node, in which its Slurm confines jobs, where the host has one to give."""

import contextlib
import hashlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from gpudesk_trial.layout import RUNNING, STATE, write
from gpudesk_trial.machines import INTERFACE, Machine

MOUNTS = Path("/sys/fs/cgroup")
V1_CONTROLLERS = ("memory", "devices", "freezer")
V2_CONTROLLERS = ("cpuset", "cpu", "memory")
# Trials in different folders may run side by side.
NAME = f"gpudesk-trial-{hashlib.sha256(bytes(STATE)).hexdigest()[:8]}"
MADE = RUNNING / "cgroup-trees"
MADE_FOR_KUBELETS = RUNNING / "cgroup-trees-for-kubelets"


@dataclass(frozen=True)
class Confinement:
    version: int
    trees: tuple[Path, ...]

    def folders_for(self, machine: Machine) -> list[Path]:
        folders = [tree / machine.name for tree in self.trees]
        for folder in folders:
            _remove(folder)
            folder.mkdir()
        return folders

    def mount_on(self, machine: Machine) -> None:
        """The node's cgroup namespace makes its subtree look like the whole."""
        if self.version == 1:
            names = (tree.relative_to(MOUNTS).parts[0] for tree in self.trees)
            named = {"systemd": "none,name=systemd"}
            mounts = "".join(
                f"mkdir {name}; mount -t cgroup -o {named.get(name, name)} cgroup {name};" for name in names
            )
            machine.run("sh", "-ec", f"mount -t tmpfs -o mode=755 tmpfs {MOUNTS}; cd {MOUNTS}; {mounts}")
            return
        machine.run("mount", "-t", "cgroup2", "cgroup2", str(MOUNTS))
        # Only a cgroup without processes hands controllers down. Slurm expects systemd's names.
        top = self.trees[0] / machine.name
        for name in ("init.scope", "system.slice"):
            (top / name).mkdir()
        for pid in (top / "cgroup.procs").read_text().split():
            (top / "init.scope/cgroup.procs").write_text(pid)
        machine.join_cgroups([top / "init.scope"])
        _hand_down(top)
        _hand_down(top / "system.slice")

    def for_kubelets(self) -> "Confinement":
        """With a subtree in every hierarchy. containerd reports a lack of memory only if it finds them all."""
        if self.version == 2:
            return self
        further = [
            tree for name, tree in _v1_trees().items() if name not in V1_CONTROLLERS and tree.parent.exists()
        ]
        if not MADE_FOR_KUBELETS.exists():
            write(MADE_FOR_KUBELETS, "\n".join(map(str, further)))
        trees = _listed(MADE_FOR_KUBELETS)
        for tree in trees:
            tree.mkdir(exist_ok=True)
            # A new cpuset is empty, and takes no process.
            if (tree / "cpuset.cpus").exists():
                for name in ("cpuset.cpus", "cpuset.mems"):
                    (tree / name).write_text((tree.parent / name).read_text())
                (tree / "cgroup.clone_children").write_text("1")
        return Confinement(1, (*self.trees, *trees))

    def slurm_settings(self) -> dict[str, str | None]:
        return {
            "CgroupPlugin": f"cgroup/v{self.version}",
            "IgnoreSystemd": "yes" if self.version == 2 else None,
            # The nodes claim more cores than the host has.
            "ConstrainCores": None,
        }


def claim() -> Confinement | None:
    """Make the trial's subtrees. None if the host does not allow it."""
    release()
    if os.environ.get("GPUDESK_TRIAL_CGROUPS") == "off":
        return None
    try:
        if (MOUNTS / "cgroup.controllers").exists():
            if not set(V2_CONTROLLERS) <= set((MOUNTS / "cgroup.subtree_control").read_text().split()):
                return None
            confinement = Confinement(2, (MOUNTS / NAME,))
        else:
            confinement = Confinement(1, tuple(_v1_trees()[name] for name in V1_CONTROLLERS))
        write(MADE, "\n".join(map(str, confinement.trees)))
        for tree in confinement.trees:
            tree.mkdir(exist_ok=True)
        if confinement.version == 2:
            _hand_down(confinement.trees[0])
    except (OSError, KeyError):
        release()
        return None
    return confinement


def claimed() -> Confinement | None:
    trees = _listed(MADE)
    return Confinement(2 if len(trees) == 1 else 1, trees) if trees else None


def boot_node(node: Machine) -> None:
    node.power_off()
    confinement = claimed()
    node.boot(confinement.folders_for(node) if confinement else [])
    node.plug_into(INTERFACE)
    if confinement:
        confinement.mount_on(node)


def release() -> None:
    for record in (MADE_FOR_KUBELETS, MADE):
        for tree in _listed(record):
            _remove(tree)
        record.unlink(missing_ok=True)


def _listed(record: Path) -> tuple[Path, ...]:
    return tuple(map(Path, record.read_text().splitlines())) if record.exists() else ()


def _v1_trees() -> dict[str, Path]:
    """Below the caller's own cgroups, so that limits which the host has set on it bind the trial too."""
    own = (line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {name: MOUNTS / name.removeprefix("name=") / path.lstrip("/") / NAME for name, path in own if name}


def _hand_down(folder: Path) -> None:
    (folder / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in V2_CONTROLLERS))


def _remove(tree: Path) -> None:
    # The kernel takes a moment to let go of processes that were just killed.
    for _ in range(50):
        for folder, _, _ in os.walk(tree, topdown=False):
            with contextlib.suppress(OSError):
                Path(folder).rmdir()
        if not tree.exists():
            return
        time.sleep(0.1)
