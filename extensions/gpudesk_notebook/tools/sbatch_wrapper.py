"""Stands before sbatch and salloc, which would hand this job's variables and token on to the new job."""

import os
import sys

from gpudesk.adapters.slurm.job_variables import without_this_job
from gpudesk.core import notebook_image
from gpudesk.features.environments import user_packages

if __name__ == "__main__":
    if notebook_image.current():
        user_packages.say("This job will run outside the notebook's image. `gpudesk run` stays in it.")
    kept = without_this_job(os.environ)
    os.environ.clear()
    os.environ.update(kept)
    user_packages.execute(sys.argv[1:])
