"""A course job's program. Its argument is the folder that holds its order, and takes its result."""

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from gpudesk.adapters.slurm.course_jobs import ORDER, RESULT, Order
from gpudesk.core.errors import Refusal
from gpudesk.core.files import replacing
from gpudesk.features.environments import user_packages
from gpudesk_notebook.home import login_file, modules
from gpudesk_notebook.job import temporary


def carry_out(folder: Path, order: Order) -> dict[str, Any]:
    with temporary.private_folder() as private:
        os.environ["GPUDESK_JOB_FOLDER"] = str(private / "job")
        (private / "job").mkdir()
        # What the owner has installed for themselves is not there for the students.
        os.environ[user_packages.LEAVE_OUT] = "1"
        os.environ["PATH"] += f":{Path(sys.executable).parent}"
        login, problem = modules.load(login_file.Login(), order.modules)
        if problem:
            raise Refusal(problem, "")
        os.environ.update(login.environment(os.environ))
        if order.kind == "grading":
            from gpudesk_notebook.course_job.grading import grade

            return grade(folder, order)
        from gpudesk_notebook.course_job.building import build

        return build(order)


def main(folder: Path) -> None:
    try:
        result = carry_out(folder, Order(*json.loads((folder / ORDER).read_text())))
    except Refusal as refusal:
        result = {"problem": str(refusal).strip()}
    except OSError as error:
        result = {"problem": f"Cannot use {error.filename or 'a file'}: {error.strerror}."}
    with contextlib.suppress(OSError):
        sys.stdout.flush()
        os.fsync(sys.stdout.fileno())
    with replacing(folder / RESULT) as draft:
        draft.write_text(json.dumps(result))
    # Rattler's threads can crash an interpreter that is shutting down.
    os._exit("problem" in result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
