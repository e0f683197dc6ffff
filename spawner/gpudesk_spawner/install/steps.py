"""A plan that is shown before it is carried out, and what its steps do to this machine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gpudesk.app.machines.commands import AGAIN, run
from gpudesk.core.config_files import File
from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing

SUDOERS = Path("/etc/sudoers.d/gpudesk")
SHOWN_COMMANDS = 12


@dataclass
class Plan:
    steps: list[tuple[str, Callable[[], object]]] = field(default_factory=list)
    """Each stands alone, so the next run finishes an interrupted one."""
    notes: list[str] = field(default_factory=list)
    """What it leaves as it is."""
    needs_admin: bool = False
    """Of FreeIPA."""

    def add(self, words: str, step: Callable[[], object]) -> None:
        self.steps.append((words, step))

    def show(self) -> None:
        if self.steps:
            print("The plan:", *(f"  - {words}" for words, _ in self.steps), sep="\n", flush=True)

    def show_notes(self, heading: str) -> None:
        if self.notes:
            print(heading, *(f"  - {note}" for note in self.notes), sep="\n", flush=True)

    def carry_out(self) -> None:
        for _, step in self.steps:
            try:
                step()
            except OSError as error:
                raise Refusal(
                    f"{error.filename or 'A step failed'}: {error.strerror or error}.", AGAIN
                ) from None


def with_commands(words: str, commands: list[str]) -> str:
    shown = [
        command if len(command) < 160 else f"{command[:156]} ..." for command in commands[:SHOWN_COMMANDS]
    ]
    more = [f"and {len(commands) - len(shown)} more"] if commands[SHOWN_COMMANDS:] else []
    return "\n      ".join([f"{words}:", *shown, *more])


def is_in_place(path: Path, file: File) -> bool:
    if not path.exists() or file.editable:
        return path.exists()
    return path.read_bytes() == file.content.encode() and path.stat().st_mode & 0o777 == file.mode


def write(path: Path, file: File) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # sudo skips the draft, whose name has a dot. A rule that it cannot parse could lock the administrator out.
    with replacing(path, file.mode) as draft:
        draft.write_text(file.content)
        if path.parent == SUDOERS.parent:
            run("visudo", "--check", "--quiet", f"--file={draft}")
