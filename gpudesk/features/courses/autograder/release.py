"""From an instructor's files to the students'. As a program, it does that for the zip on its standard input."""

import asyncio
import base64
import json
import re
import sys
from typing import NamedTuple

from gpudesk.core.errors import Refusal
from gpudesk.core.processes import output_of
from gpudesk.features.courses import bundles

SECONDS = 50
FOR_STAFF = re.compile(rb"(BEGIN|END) (SOLUTION|HIDDEN TESTS|MARK SCHEME)")


class Release(NamedTuple):
    files: bytes
    points: float = 0
    """Of nbgrader's cells."""
    has_solutions: bool = False


async def release_of(packed: bytes) -> Release:
    files, release = await asyncio.to_thread(bundles.unpack, packed), Release(packed)
    if any(path.endswith(".ipynb") and b'"nbgrader"' in content for path, content in files.items()):
        # Apart, as nbgrader brings most of Jupyter along, and a notebook can take any time to check.
        if not (output := await output_of([sys.executable, "-I", "-m", __name__], packed, SECONDS)):
            raise Refusal(
                "nbgrader could not get through these notebooks.", "Take large outputs out of them."
            )
        if "refused" in (answer := json.loads(output)):
            raise Refusal(*answer["refused"])
        release = Release(**answer | {"files": base64.b64decode(answer["files"])})
        files = await asyncio.to_thread(bundles.unpack, release.files)
    for path, content in files.items():
        if mark := FOR_STAFF.search(content):
            raise Refusal(
                f'{path} has "{mark[0].decode()}" outside the cells that are marked for nbgrader.',
                "Students would see that part. Mark its cell, or take it out.",
            )
    return release


def _generate(packed: bytes) -> Release:
    from gpudesk.features.courses.autograder import notebooks as autograder

    files = bundles.unpack(packed)
    for source in (sources := autograder.sources_in(files)):
        try:
            files[source.path] = source.for_students()
        except RuntimeError as error:
            raise autograder.unusable(source.path, error) from None
    return Release(
        bundles.pack(files), sum(one.points for one in sources), any(one.has_solutions for one in sources)
    )


def main() -> None:
    try:
        release = _generate(sys.stdin.buffer.read())
        print(json.dumps(release._asdict() | {"files": base64.b64encode(release.files).decode()}))
    except Refusal as refusal:
        print(json.dumps({"refused": [refusal.cause, refusal.next_step]}))


if __name__ == "__main__":
    main()
