"""Slurm's reasons for waiting, in plain words."""

import re
from typing import NamedTuple


class Reason(NamedTuple):
    words: str
    in_line: bool
    """Whether the job has a place in the queue. One that is held would not start even on a free GPU."""


REASONS = [
    (r"|Resources|Nodes required.*", "Everything that fits your request is in use.", True),
    (r"Priority", "Others have been waiting longer, or come first.", True),
    (r".*May be reserved.*", "The nodes are reserved for part of your run, or out of service.", True),
    (
        r"(ReqNodeNotAvail, )?.*[Rr]eserv.*",
        "The nodes are reserved for part of the time that you asked for.",
        True,
    ),
    (r"ReqNodeNotAvail.*|NodeDown|NodeDrain.*", "A node that you need is out of service.", True),
    (r"Partition(Down|Inactive)", "The administrator has closed this part of the cluster for now.", True),
    (
        r"(Assoc|QOS)\w*(Minutes|Mins|Wall)(PerJob)?",
        "Too few of your GPU hours are left for this run.",
        False,
    ),
    (
        r"QOSMax\w*PerUser\w*|AssocMaxJobsLimit",
        "You already use all that you may at one time. This starts when another job of yours ends.",
        False,
    ),
    (r"QOSGrp\w*", "Everything set aside for this kind of job is in use.", True),
    (
        r"AssocGrp\w*|Max\w*PerAccount\w*",
        "Your project or group already uses all that it may at one time.",
        False,
    ),
    (r"JobHeldAdmin|[Jj]ob.requeued.in.held.state", "The administrator has put the job on hold.", False),
    (r"JobHeldUser", "You have put the job on hold. `scontrol release` lets it go.", False),
    (
        r"launch.failed.*|.*env.retrieval.*",
        "It failed to start on a node and is on hold. Tell the administrator.",
        False,
    ),
    (r"BeginTime", "Slurm waits a moment before it starts the job.", False),
    (r"Dependency\w*", "It waits for the end of another job of yours, or of your project.", False),
    (r"JobArrayTaskLimit", "Its job array already runs as many tasks as it may.", False),
    (
        r"(Assoc|QOS|Partition|Invalid|BadConstraints)\w*",
        "It asks for more than the rules allow, and will not start.",
        False,
    ),
]
_PATTERNS = [(re.compile(pattern), Reason(words, in_line)) for pattern, words, in_line in REASONS]


def explain(reason: str) -> Reason:
    known = (explained for pattern, explained in _PATTERNS if pattern.fullmatch(reason))
    return next(known, Reason(f"Slurm gives the reason “{reason}”.", True))
