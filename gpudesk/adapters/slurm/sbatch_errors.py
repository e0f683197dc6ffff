"""What a failed sbatch means."""

import re

from gpudesk.core.errors import Refusal

REFUSED = re.compile(r"submission failed|invalid .*specifi", re.IGNORECASE)
# After these the job may exist all the same.
UNSURE = re.compile(
    r"timed out|unable to contact|connect(ion)? (failure|refused|reset)|communication|zero bytes|"
    r"temporarily unable|standby|transport endpoint|protocol auth|try again",
    re.IGNORECASE,
)
SITE_FILE_IS_OFF = "Choose another profile, and tell the administrator that the site file and Slurm differ."
REJECTIONS = [
    (
        r"Invalid account|Invalid qos|not permitted to use this partition",
        "Slurm does not list you as a user of this profile.",
        "If you are new, try again in a minute. Otherwise ask the administrator to run `gpudesk doctor`.",
    ),
    (
        r"MaxSubmit|GrpSubmit",
        "You have as many jobs in Slurm as you may.",
        "Cancel one, or wait until one ends.",
    ),
    (
        r"Minutes|Mins",
        "Too few of your GPU hours are left.",
        "Choose fewer hours, or a profile without a GPU.",
    ),
    (r"Wall|time limit is invalid", "Slurm does not allow a run this long.", "Choose fewer hours."),
    (
        r"QOS|Assoc|accounting",
        "The request is over one of your limits in Slurm.",
        "Choose fewer GPUs or hours.",
    ),
    (
        r"partition not available|inactive or drain",
        "This part of the cluster is closed for now.",
        "Choose another profile, or try again later.",
    ),
    (r"[Ii]nvalid partition", "Slurm has no such partition.", SITE_FILE_IS_OFF),
    (r"Invalid node name", "Slurm lacks a node that this profile excludes.", SITE_FILE_IS_OFF),
    (
        r"node configuration|generic resource|TRES|Memory spec|CPU count",
        "No node has what this profile asks for.",
        SITE_FILE_IS_OFF,
    ),
]


def rejection(errors: str) -> Refusal | None:
    """The refusal in plain words, or None if sbatch's failure leaves open whether the job exists."""
    said = "; ".join(re.sub(r"^sbatch: (error: )?", "", line) for line in errors.splitlines() if line.strip())
    if not REFUSED.search(said) or UNSURE.search(said):
        return None
    if own_words := re.search(r"gpudesk: (.*?\.) (.*); Batch job", said):
        return Refusal(*own_words.groups())
    for pattern, cause, next_step in REJECTIONS:
        if re.search(pattern, said):
            return Refusal(cause, f"{next_step} (Slurm said: {said[:300]})")
    return Refusal(f"Slurm refused the job: {said[:300]}.", "Show this message to the administrator.")
