"""The part of `gpudesk doctor --gpu` that reads the GPU. It needs neither Slurm nor a site file."""
