---
# Debian 13 and Ubuntu 24.04 have no package of it. A machine that has an Apptainer keeps that one.
- name: Install Apptainer from conda-forge
  ansible.builtin.command:
    argv:
      - sh
      - -ec
      - |
        if command -v apptainer >/dev/null; then exit; fi
        umask 022
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT
        rm -rf {{ folder }}
        {{ gpudesk_environment }}/bin/pip install --no-cache-dir --target="$scratch" py-rattler==0.30.0
        PYTHONPATH=$scratch RATTLER_CACHE_DIR=$scratch/cache {{ gpudesk_environment }}/bin/python - {{ folder }} 'apptainer 1.4.*'
        # It finds its helpers by the PATH.
        printf '#!/bin/sh\nPATH=$PATH:%s/bin exec %s/bin/apptainer "$@"\n' {{ folder }} {{ folder }} >"$scratch/apptainer"
        install "$scratch/apptainer" /usr/local/bin/
    stdin: "{{ lookup('ansible.builtin.file', gpudesk_checkout ~ '/deploy/gpudesk_trial/guest/install_from_conda.py') }}"
    expand_argument_vars: false
  vars:
    folder: /opt/apptainer
  register: apptainer_installed
  changed_when: apptainer_installed.stdout is truthy
