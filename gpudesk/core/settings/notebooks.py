"""The tables of a site file on how notebooks start, and when they give their GPU back."""

from gpudesk.core.settings.values import AbsolutePath, Minutes, Name, Section


class Notebook(Section):
    python: AbsolutePath | None = None
    """A Python with gpudesk, at the same path on every node. Without it, the hub's own."""
    welcome: AbsolutePath | None = None
    """The notebook that a user gets on their first start, in place of the bundled one. Its cell with the tag
    `gpudesk-panel` is run."""
    while_waiting: Name | None = None
    """The profile, without a GPU, that someone in the queue may open meanwhile."""


class Idle(Section):
    minutes: Minutes
    """How long a GPU notebook may be idle."""
    minutes_while_others_wait: Minutes
    """The same, while someone else waits for such a GPU."""
    warning_minutes: Minutes = 5
    """The last part of either period, during which JupyterLab warns."""


class OnDemand(Section):
    editor: Name
    """The profile, without a GPU, that JupyterLab itself runs in, for the group's `max_hours`. It has no card."""
    minutes: Minutes = 10
    """How long the kernels may be idle before they are saved and the GPU job ends."""
    minutes_while_others_wait: Minutes = 1
    """The same, while someone else waits for such a GPU."""
    longest_wait_minutes: Minutes = 10
    """The GPU is kept if getting one back would probably take longer."""
    park_always: bool = False
    """Give it back however long that may take. Where Slurm hides its jobs, it is otherwise always kept."""
