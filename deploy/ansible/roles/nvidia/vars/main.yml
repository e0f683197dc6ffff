---
nvidia_usual_packages:
  Debian: [nvidia-kernel-dkms, firmware-nvidia-gsp, libcuda1, libnvidia-ptxjitcompiler1, nvidia-smi, nvidia-persistenced, nvidia-modprobe]
  Ubuntu: [nvidia-headless-580-server, nvidia-utils-580-server, nvidia-modprobe]
nvidia_headers:
  Debian: "{{ gpudesk_debian_headers }}"
  Ubuntu: ["linux-headers-{{ ansible_facts.kernel }}", linux-headers-generic]
nvidia_chosen: "{{ gpudesk_site.install.nvidia_packages }}"
# A driver that is there already is kept, even if it does not answer: a second one would break both.
nvidia_default: "{{ [] if nvidia_present.rc == 0 else nvidia_usual_packages[ansible_facts.distribution] }}"
nvidia_driver: "{{ nvidia_default if nvidia_chosen is none else nvidia_chosen }}"
# Slurm asks NVML which GPU is which.
nvidia_packages: >-
  {{ (nvidia_driver and nvidia_headers[ansible_facts.distribution] + nvidia_driver) + ['slurm-wlm-nvml-plugin'] }}
nvidia_missing: "{{ nvidia_packages | difference(gpudesk_installed) }}"
nvidia_gpus: "{{ gpudesk_site.nodes[inventory_hostname].gpus }}"
