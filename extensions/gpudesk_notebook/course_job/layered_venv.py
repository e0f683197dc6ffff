"""A program: makes the venv FOLDER, which also has all the packages and programs of the Python that runs this.

That may be an image's, so it needs nothing but the standard library of Python 3.9.
"""

import contextlib
import site
import sys
import sysconfig
import venv
from pathlib import Path


def make(folder: Path) -> None:
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python3*/site-packages")
    base = [one for one in site.getsitepackages() if Path(one).is_dir()]
    (packages / "gpudesk-base.pth").write_text(f"import site; list(map(site.addsitedir, {base!r}))\n")
    # A program such as torchrun names its Python, and would miss the course's packages.
    for program in Path(sysconfig.get_path("scripts")).iterdir():
        with contextlib.suppress(OSError), program.open("rb") as file:
            first, copy = file.readline(300), folder / "bin" / program.name
            if (
                first.startswith(b"#!")
                and b"python" in first
                and not program.name.startswith(("gpudesk", "jupyter"))
            ):
                with copy.open("xb") as written:
                    written.write(b"#!%b\n%b" % (bytes(folder / "bin/python"), file.read()))
                copy.chmod(0o755)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
