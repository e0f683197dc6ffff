"""What takes the room in a home, hidden folders too, which the file browser does not show."""

import subprocess
from pathlib import Path

SHOWN = 6
SECONDS = 600
# These hold unrelated things, and none should be deleted whole.
OPENED = (".cache", ".local", ".conda", ".gpudesk")


def largest_in(home: Path) -> list[tuple[str, int]]:
    """Paths from the home, with their bytes. In a very large one, of what could be read in time. Blocks."""
    command = ["du", "--all", "--null", "--one-file-system", "--max-depth=2", "--block-size=1", "."]
    try:
        listed = subprocess.run(command, cwd=home, capture_output=True, timeout=SECONDS).stdout
    except subprocess.TimeoutExpired as unfinished:
        listed = unfinished.stdout or b""
    except OSError:
        return []
    sizes = {}
    for line in listed.decode(errors="replace").split("\0")[:-1]:
        size, _, path = line.partition("\t")
        if (parts := Path(path).parts) and len(parts) == 1 + (parts[0] in OPENED):
            sizes["/".join(parts)] = int(size)
    return sorted(sizes.items(), key=lambda item: -item[1])[:SHOWN]
