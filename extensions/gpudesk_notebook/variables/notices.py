"""What a notebook's first cell says about its saved variables."""

from __future__ import annotations

from html import escape
from typing import NamedTuple

from gpudesk_notebook.variables import contents, store
from gpudesk_notebook.variables.history import Loss

INTERRUPTED = (
    "Unfinished: gpudesk interrupted this cell to save the variables, because the notebook's job was ending."
)

NOT_RUN = "This cell was not run, because the notebook's job is ending."
NOT_RESUMED = "This cell was not run, because the variables are not back. Run it again to go on without them."
BEHIND = (
    "This cell was not run. What was computed since that save was lost with its GPU job or kernel. "
    "Run those cells again, and then this one."
)


class Notice(NamedTuple):
    lines: list[str]
    action: str = ""
    label: str = ""
    target: str = ""

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        data = f'data-gpudesk-action="{self.action}" data-gpudesk-target="{escape(self.target)}"'
        button = f' <button type="button" {data}>{self.label}</button>' if self.action else ""
        first, *rest = map(escape, self.lines)
        html = f'<div class="gpudesk-variables">{"<br>".join([first + button, *rest])}</div>'
        return {"text/plain": "\n".join(self.lines), "text/html": html}


def _when(state: store.State) -> str:
    return f" from {store.time_in_words(state.summary.saved_at)}" if state.summary else ""


def restored(
    state: store.State, losses: list[Loss], reordered: list[str], edits: list[str], kernel_id: str
) -> Notice:
    assert state.summary
    lines = [f"Your variables are back,{_when(state)}."]
    if number := state.summary.details["unfinished"]:
        lines.append(f"Cell [{number}] was interrupted then, and is unfinished.")
    lines += [f"Not kept: {contents.in_words((loss.kind, loss.name))} ({loss.words})." for loss in losses]
    lines += [
        f"The set {name} lists its members in another order now. sorted({name}) never does."
        for name in reordered
    ]
    lines += [f"{words}, so its new code counts from now on." for words in edits]
    return Notice(lines, "start-fresh", "Start fresh", kernel_id)


def not_loaded(state: store.State, why: str, kernel_id: str, can_load: bool = True) -> Notice:
    lines = [f"This kernel is fresh. The variables{_when(state)} were not loaded. {why}."]
    if not can_load:
        return Notice(lines)
    lines.append(f"To load them all the same, press the button or run: %gpudesk restore {state.id}")
    return Notice(lines, "load-variables", "Load them", f"{kernel_id} {state.id}")


def still_waiting(state: store.State) -> str:
    return (
        f"Older variables,{_when(state)}, were never loaded. To load them, run: %gpudesk restore {state.id}"
    )


def lost(loss: Loss) -> str:
    return f"{loss.name} was not kept when the notebook's job ended ({loss.words}). Run that cell again."
