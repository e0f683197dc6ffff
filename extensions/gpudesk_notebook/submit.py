"""Stands before sbatch and salloc, which would hand this job's variables and token on to the new job."""

import os
import sys

from gpudesk import user_packages
from gpudesk.slurm.job_variables import without_this_job

if __name__ == "__main__":
    kept = without_this_job(os.environ)
    os.environ.clear()
    os.environ.update(kept)
    user_packages.execute(sys.argv[1:])
