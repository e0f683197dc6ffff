"""What the site file that `gpudesk init` has written comes to."""

from gpudesk.adapters.slurm.job_request import sbatch_options
from gpudesk.adapters.slurm.tag import Tag
from gpudesk.policy.choice import choose
from gpudesk.policy.offers import offers_for


def sizes(site):
    return {name: (p.partition, p.gpu, p.cpus, p.memory_gb) for name, p in site.profiles.items()}


def asked_for(site):
    """By profile, the options of sbatch that decide on which node its job can run."""
    offers = offers_for(site, site.groups)
    wanted = {name: choose(site, offers, {"profile": name}, {}).resources for name in offers}
    return {
        name: [
            option
            for option in sbatch_options("n", Tag("a", "notebook", "b"), resources, "/", "log")
            if option.startswith(("--mem", "--gres", "--exclude"))
        ]
        for name, resources in wanted.items()
    }
