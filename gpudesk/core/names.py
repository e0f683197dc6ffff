"""What the site's groups, partitions, projects and courses are called in Slurm and FreeIPA."""

PROJECTS = "gpudesk.project"
COURSES = "gpudesk.course"
LAB_PREFIX = "gpudesk-lab-"
BEST_EFFORT_QOS = "gpudesk.best-effort."
# By this, gpudesk tells its own drain from an administrator's.
DRAIN_REASON = "gpudesk pool: a GPU is lent"


def is_own(name: str) -> bool:
    """Whether an account or a QOS is named like those that gpudesk makes."""
    return name.startswith(("gpudesk-", "gpudesk."))


def account_of(group: str) -> str:
    return f"gpudesk-{group}"


def project_account(project: str) -> str:
    return f"{PROJECTS}.{project}"


def course_account(course: str) -> str:
    return f"{COURSES}.{course}"


def project_group(project: str) -> str:
    return f"project-{project}"


def course_group(course: str) -> str:
    return f"course-{course}"


def former_students_group(course: str) -> str:
    return f"course-{course}.former"


def group_behind(account: str) -> str:
    """The FreeIPA group whose members one of gpudesk's accounts is for. Empty for any other."""
    if account.startswith("gpudesk."):
        return "-".join(account.split(".", 2)[1:])
    return account.removeprefix("gpudesk-") if account.startswith("gpudesk-") else ""


def gpu_qos_of(group: str) -> str:
    return f"gpudesk-{group}"


def best_effort_qos_of(group: str) -> str:
    return f"{BEST_EFFORT_QOS}{group}"


def granted_qos_of(group: str, partition: str, gpus: int) -> str:
    return f"gpudesk.granted.{group}.{partition}.{gpus}"


def cpu_qos_of(partition: str) -> str:
    return f"gpudesk-{partition}-cpu"


def partition_qos_of(partition: str) -> str:
    return f"gpudesk.partition.{partition}"
