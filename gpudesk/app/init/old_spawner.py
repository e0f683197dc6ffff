"""The old hub's spawner: which classes it is made of, and the settings that shape its job."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpudesk.app.init.draft import Table
from gpudesk.app.init.losses import Loss
from gpudesk.app.init.old_hub import STILL_APPLY, OldHub

SLURM_CLASSES = ["Spawner", "BatchSpawnerBase", "BatchSpawnerRegexStates", "SlurmSpawner"]
WITH_FORM = ("SlurmFormSpawner", "MOSlurmSpawner")
KNOWN = {*SLURM_CLASSES, *WITH_FORM, "slurm", "WrapSpawner", "ProfilesSpawner"}
ELSEWHERE = re.compile(
    "local|simple|docker|swarm|kube|sudo|systemd|ssh|yarn|torque|pbs|moab|gridengine|condor|lsf",
    re.IGNORECASE,
)
FORM = re.compile("options_form|options_from_form|user_options")


class SpawnerClass(NamedTuple):
    classes: list[str]
    """From the base down."""
    unseen: list[str]
    """Those whose code was not read."""
    settings: Table
    methods: list[str]

    @classmethod
    def of(cls, given: Any) -> "SpawnerClass":
        """A name may be a dotted path, or an entry point."""
        if isinstance(given, dict) and "classes" in given:
            return cls(**given)
        name = re.split("[.:]", given)[-1] if isinstance(given, str) else "its class"
        return cls([name], [name], {}, [])

    @property
    def unknown(self) -> list[str]:
        return [name for name in self.unseen if name not in KNOWN]

    def lost_code(self) -> Iterator[Loss]:
        if self.methods:
            yield Loss(f"the code of {self.classes[-1]} ({', '.join(self.methods)})")
        yield from (Loss(name, "the code of {}, which init cannot see") for name in self.unknown)


def job_settings(old: OldHub, spawner: SpawnerClass, overrides: Table, lost: list[Loss]) -> Table:
    """Raises ValueError for a spawner that has nothing to do with Slurm."""
    sections = dict.fromkeys([*SLURM_CLASSES, *spawner.classes])
    scripts = [*(old.peek(name, "batch_script") for name in sections), spawner.settings, overrides]
    names = " ".join(spawner.classes)
    is_slurms = "slurm" in names.lower() or "#SBATCH" in str(scripts)
    if not is_slurms and (ELSEWHERE.search(names) or not spawner.unknown):
        raise ValueError(f"{spawner.classes[-1]} starts no Slurm job")
    lost += spawner.lost_code()
    settings = {key: value for key, value in spawner.settings.items() if _shapes_the_job(key, value)}
    lost += [
        Loss(f"{spawner.classes[-1]}.{key}", "{}, set in the class")
        for key in spawner.settings
        if key not in settings
    ]
    for section in sections:
        for key, value in old.sections.get(section, {}).items():
            if _shapes_the_job(key, value):
                settings[key] = old.take(section, key)
    own = {key: value for key, value in overrides.items() if _shapes_the_job(key, value)}
    lost += [Loss(key, "{}, which cannot differ between profiles") for key in overrides if key not in own]
    return settings | own


def _shapes_the_job(key: str, value: object) -> bool:
    is_request = key.startswith("req_") and key not in STILL_APPLY
    return (is_request or key in ("batch_script", "batch_submit_cmd")) and isinstance(
        value, str | int | float
    )


def has_form(old: OldHub, spawner: SpawnerClass) -> bool:
    """Whether its users may have chosen their job, which the settings then do not show."""
    given = [key for name in (*SLURM_CLASSES, *spawner.classes) for key in old.sections.get(name, {})]
    keys = " ".join([*spawner.methods, *spawner.settings, *given])
    return bool(spawner.unknown or set(WITH_FORM) & set(spawner.classes) or FORM.search(keys))
