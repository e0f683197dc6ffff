"""The configuration files that follow from a site file. Ansible and the trial both install these."""

from gpudesk.app.machines.files import File, Files
from gpudesk.app.machines.services import service_files, unit_of
from gpudesk.app.machines.slurm import slurm_files

__all__ = ["File", "Files", "service_files", "slurm_files", "unit_of"]
