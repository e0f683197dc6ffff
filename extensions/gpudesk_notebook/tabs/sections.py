"""The parts of the panel. Kernels import this too, in the user's own Python."""

from typing import Literal

Section = Literal[
    "remarks",
    "announcements",
    "assignments",
    "gpu",
    "kernels",
    "node",
    "quota",
    "largest",
    "time",
    "queue",
    "runs",
    "apps",
    "editor",
    "course",
    "variables",
    "packages",
    "help",
]
Sections = dict[Section, str]
"""Each one's HTML. A server that has run since before an upgrade may lack some."""
