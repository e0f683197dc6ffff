---
- name: Look for a driver
  ansible.builtin.command:
    argv: [sh, -c, command -v nvidia-smi]
  register: nvidia_present
  changed_when: false
  failed_when: false
  check_mode: false
  tags: [always]

- name: Offer the packages
  ansible.builtin.import_role:
    name: debian_components
  when: nvidia_missing is truthy

- name: Install the driver, and Slurm's plugin for it
  ansible.builtin.apt:
    name: "{{ nvidia_missing }}"
    install_recommends: false
    update_cache: true
  when: nvidia_missing is truthy
  tags: [packages]

- name: List the GPUs
  ansible.builtin.command: nvidia-smi --list-gpus
  register: nvidia_found
  changed_when: false
  failed_when: false
  check_mode: false

- name: Check that the driver sees as many as the site file names
  ansible.builtin.assert:
    that:
      - nvidia_found.rc == 0
      # Slurm drains a node that has a GPU too many. Slices are listed below their GPU.
      - listed == nvidia_gpus.values() | sum or ('MIG' in nvidia_found.stdout and listed > nvidia_gpus.values() | sum)
    fail_msg: >-
      The site file gives {{ inventory_hostname }} {{ nvidia_gpus.values() | sum }} GPUs, and nvidia-smi says:
      {{ nvidia_found.stdout | default('nothing', true) }}
      A new driver needs a reboot, and with Secure Boot an enrolled key. Then run this again.
    quiet: true
  vars:
    listed: "{{ nvidia_found.stdout_lines | length }}"

- name: Make the folder for slurmd's settings
  ansible.builtin.file:
    path: /etc/systemd/system/slurmd.service.d
    state: directory
    mode: "0755"

- name: Make the GPUs' device files at boot, before slurmd looks for them
  ansible.builtin.copy:
    src: slurmd-nvidia.conf
    dest: /etc/systemd/system/slurmd.service.d/nvidia.conf
    mode: "0644"
  notify: Restart slurmd
