---
# The tag `packages` is on every task that downloads.
- name: Check the machines before any is changed
  hosts: all
  become: true
  any_errors_fatal: true
  gather_subset: ['!all', hardware]
  vars_prompt:
    - name: freeipa_password
      prompt: Password of FreeIPA's administrator
      unsafe: true
  roles:
    - role: generate
      tags: [always]
    - role: check
    - role: node_removal
      when: inventory_hostname == gpudesk_interface
  tasks:
    - name: Keep the password for the later plays
      ansible.builtin.set_fact:
        ipaadmin_password: "{{ freeipa_password }}"
      no_log: true
      tags: [always]

- name: Join the machines into a cluster
  hosts: all
  become: true
  gather_facts: false
  roles:
    - role: packages
    - role: base
    - role: firewall
      when: inventory_hostname == gpudesk_interface
    - role: freeipa_client

- name: Install the programs that notebooks need
  hosts: slurm_machines
  become: true
  gather_facts: false
  roles:
    - role: munge
    - role: software
    - role: user_namespaces
    - role: conda_program
      vars:
        conda_program_name: apptainer
        conda_program_version: 1.4.*
        # It finds its helpers by the PATH.
        conda_program_command: PATH=$PATH:/opt/apptainer/bin exec /opt/apptainer/bin/apptainer
      tags: [apptainer, packages]
    - role: conda_program
      vars:
        conda_program_name: code-server
        conda_program_version: 4.114.*
        conda_program_command: exec /opt/code-server/bin/node /opt/code-server/share/code-server/out/node/entry.js
      tags: [code-server, packages]

- name: Serve the home and data folders
  hosts: file_server
  become: true
  gather_facts: false
  any_errors_fatal: true
  roles:
    - role: zfs
      when: gpudesk_site.install.zfs_pool is not none
    - role: nfs_server
    - role: quotas
    - role: storage_helper
      when: inventory_hostname != gpudesk_interface

- name: Mount the home and data folders
  hosts: all:!file_server
  become: true
  gather_facts: false
  roles:
    - role: nfs_client

- name: Run Slurm's controller and accounting
  hosts: interface_node
  become: true
  gather_facts: false
  roles:
    - role: mariadb
    - role: slurm_controller

- name: Run the compute nodes
  hosts: compute_nodes
  become: true
  gather_facts: false
  roles:
    - role: nvidia
      when: inventory_hostname in groups.gpu_nodes
    - role: slurm_node

- name: Run gpudesk
  hosts: interface_node
  become: true
  gather_facts: false
  roles:
    - role: hub
