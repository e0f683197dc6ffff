"""What the site's groups, partitions, projects and courses are called in Slurm and FreeIPA."""

from typing import NamedTuple

# By this, gpudesk tells its own drain from an administrator's.
DRAIN_REASON = "gpudesk pool: a GPU is lent"


def project_group(project: str) -> str:
    return f"project-{project}"


def course_group(course: str) -> str:
    return f"course-{course}"


def former_students_group(course: str) -> str:
    return f"course-{course}.former"


def is_best_effort(qos: str) -> bool:
    prefix, _, rest = qos.partition(".")
    return prefix.startswith("gpudesk") and rest.startswith("best-effort.")


class SlurmNames(NamedTuple):
    """One hub's accounts, QOS and reservations."""

    prefix: str = "gpudesk"

    @property
    def projects(self) -> str:
        return f"{self.prefix}.project"

    @property
    def courses(self) -> str:
        return f"{self.prefix}.course"

    @property
    def labs(self) -> str:
        return f"{self.prefix}-lab-"

    @property
    def maintenance(self) -> str:
        return f"{self.prefix}-maintenance-"

    @property
    def exceptions(self) -> str:
        return f"{self.prefix}.exception."

    def exception_account(self, profile: str) -> str:
        """A group's own account is denied the partitions of other groups."""
        return f"{self.exceptions}{profile}"

    def is_own(self, name: str) -> bool:
        """Whether an account or a QOS is named like those that this hub makes."""
        return name.startswith((f"{self.prefix}-", f"{self.prefix}."))

    def account_of(self, group: str) -> str:
        return f"{self.prefix}-{group}"

    def project_account(self, project: str) -> str:
        return f"{self.projects}.{project}"

    def course_account(self, course: str) -> str:
        return f"{self.courses}.{course}"

    def reservation_of(self, course: str, start: int) -> str:
        return f"{self.labs}{course}-{start}"

    def group_behind(self, account: str) -> str:
        """The FreeIPA group whose members one of this hub's accounts is for. Empty for any other."""
        if account.startswith(f"{self.prefix}."):
            return "-".join(account.split(".", 2)[1:])
        return account.removeprefix(f"{self.prefix}-") if self.is_own(account) else ""

    def gpu_qos_of(self, group: str) -> str:
        return f"{self.prefix}-{group}"

    def best_effort_qos_of(self, group: str) -> str:
        return f"{self.prefix}.best-effort.{group}"

    def granted_qos_of(self, group: str, partition: str, gpus: int) -> str:
        return f"{self.prefix}.granted.{group}.{partition}.{gpus}"

    def cpu_qos_of(self, partition: str) -> str:
        return f"{self.prefix}-{partition}-cpu"

    def partition_qos_of(self, partition: str) -> str:
        return f"{self.prefix}.partition.{partition}"
