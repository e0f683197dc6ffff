export PATH=/opt/slurm/bin:$PATH
export SLURM_CONF=/opt/slurm/etc/slurm.conf
