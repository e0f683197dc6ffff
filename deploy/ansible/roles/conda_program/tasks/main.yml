---
# For what Debian 13 and Ubuntu 24.04 have no package of. A machine that has the program keeps its own.
- name: Install from conda-forge {{ conda_program_name }}
  ansible.builtin.command:
    argv:
      - sh
      - -ec
      - |
        if command -v {{ conda_program_name }} >/dev/null; then exit; fi
        umask 022
        scratch=$(mktemp -d)
        trap 'rm -rf "$scratch"' EXIT
        rm -rf {{ folder }}
        {{ gpudesk_environment }}/bin/pip install --no-cache-dir --target="$scratch" py-rattler==0.30.0
        export PYTHONPATH=$scratch RATTLER_CACHE_DIR=$scratch/cache
        {{ gpudesk_environment }}/bin/python - {{ folder }} '{{ conda_program_name }} {{ conda_program_version }}'
        printf '#!/bin/sh\n%s "$@"\n' '{{ conda_program_command }}' >"$scratch/{{ conda_program_name }}"
        install "$scratch/{{ conda_program_name }}" /usr/local/bin/
    stdin: "{{ lookup('ansible.builtin.file', gpudesk_checkout ~ '/deploy/gpudesk_trial/guest/install_from_conda.py') }}"
    expand_argument_vars: false
  vars:
    folder: /opt/{{ conda_program_name }}
  register: conda_program_installed
  changed_when: conda_program_installed.stdout is truthy
