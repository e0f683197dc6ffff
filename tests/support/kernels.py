"""A notebook's kernels, one after another, without a server."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import cloudpickle

from gpudesk_notebook.job.job_folder import CLOUDPICKLE
from gpudesk_notebook.variables import notebook_file, store
from support.paths import CHECKOUT

SAVE = 2 * store.MOST_BYTES
"""A step that is a number saves, with that much room in the home."""
SCIENCE = ("python=3.12", "ipykernel", "pytorch-cpu", "pandas", "scikit-learn", "transformers")


class Notebook:
    def __init__(self, program, home):
        self._program, self.home, self.path = program, home, home / "work.ipynb"
        self._numbers = itertools.count()
        self.path.write_text(json.dumps({"cells": [{"id": "first"}]}))
        shutil.copy(cloudpickle.cloudpickle.__file__, home / f"{CLOUDPICKLE}.py")

    def kernel(self, *steps, id=None, **environment):
        """What each cell has printed. None if the kernel has died."""
        file = notebook_file.NotebookFile(self.home / (id or f"kernel{next(self._numbers)}"))
        file.set("notebook", str(self.path))
        environment |= {"HOME": str(self.home), "GPUDESK_JOB_FOLDER": str(self.home)}
        request = [steps, {**environment, notebook_file.VARIABLE: str(file.path)}]
        print(json.dumps(request), file=self._program.stdin, flush=True)
        return json.loads(self._program.stdout.readline())

    def states(self):
        return sorted((self.home / ".gpudesk/variables").iterdir())

    def both_ways(self, before, after):
        """What the cells `after` print in a kernel that never stopped, and in one that was restored."""
        unbroken = self.kernel(*before, "pass", *after)[len(before) + 1 :]
        *_, saved = self.kernel(*before, SAVE)
        assert saved.get("lost") == [], saved
        notice, *restored = self.kernel("pass", *after)
        assert notice.startswith("Your variables are back") and "\n" not in notice, notice
        return unbroken, restored


@contextmanager
def notebooks(python=sys.executable, imports=("numpy",)):
    """Gives a function that makes one, in a home of its own."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "gpudesk_notebook").symlink_to(CHECKOUT / "extensions/gpudesk_notebook")
        command = [python, "-P", CHECKOUT / "tests/support/kernel_program.py", *imports]
        environment = {**os.environ, "PYTHONPATH": folder, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        with subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as program:
            yield lambda: Notebook(program, Path(tempfile.mkdtemp(dir=folder)))


def python_with_pytorch():
    """From conda-forge, whose PyTorch comes without CUDA's gigabytes. It has neither gpudesk nor cloudpickle."""
    folder = Path(sys.prefix, "pytorch")
    if not (folder / "done").exists():
        installer = {"PYTHONPATH": str(folder / "installer")}
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "py-rattler==0.30.0"]
        subprocess.run([*pip, f"--target={folder}/installer"], check=True)
        script = CHECKOUT / "deploy/gpudesk_trial/guest/install_from_conda.py"
        subprocess.run(
            [sys.executable, script, folder / "env", *SCIENCE], env=os.environ | installer, check=True
        )
        (folder / "done").touch()
    return str(folder / "env/bin/python")
