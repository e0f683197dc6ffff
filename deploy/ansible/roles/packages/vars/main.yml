---
# By the inventory's groups. `git` is for nbgitpuller and the Git panel, `bubblewrap` for grading, and `mmdebstrap` for the recipes of images.
packages_of_group:
  all: [acl, ca-certificates, freeipa-client, libnss-sss, libpam-sss, nfs-common, openssh-server, sudo]
  slurm_machines: [fuse3, git, munge, python3-venv, slurm-client]
  interface_node: [mariadb-server, mmdebstrap, nftables, nodejs, npm, openssh-client, slurmctld, slurmdbd]
  compute_nodes: [bubblewrap, dbus, slurmd]
  file_server: "{{ ['nfs-kernel-server'] + packages_for_quotas.get(gpudesk_site.storage.quotas, []) }}"
packages_for_quotas: {btrfs: [btrfs-progs], setquota: [quota]}
packages_wanted: >-
  {{ (['all'] + group_names) | select('in', packages_of_group) | map('extract', packages_of_group) | flatten + gpudesk_clock }}
packages_missing: "{{ packages_wanted | difference(gpudesk_installed) }}"
