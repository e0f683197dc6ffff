---
- name: Make the folder for Slurm's state
  ansible.builtin.file:
    path: /var/spool/slurm/controller
    state: directory
    owner: slurm
    group: slurm
    mode: "0755"

- name: Configure slurmdbd
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/slurm/slurmdbd.conf"
    dest: /etc/slurm/
    owner: slurm
    mode: "0600"
  register: slurm_controller_accounting

- name: Configure slurmctld
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/slurm/{{ item }}"
    dest: /etc/slurm/
    mode: "0644"
  loop: [slurm.conf, gres.conf, cgroup.conf, job_submit.lua]
  notify: Restart slurmctld

- name: Run slurmdbd with its configuration
  ansible.builtin.systemd_service:
    name: slurmdbd
    enabled: true
    state: "{{ 'restarted' if slurm_controller_accounting is changed else 'started' }}"

- name: List Slurm's QOS, once slurmdbd answers
  ansible.builtin.command: sacctmgr --noheader --parsable2 show qos format=name
  register: slurm_controller_qos
  until: slurm_controller_qos is succeeded
  retries: 60
  delay: 2
  changed_when: false
  check_mode: false

- name: Add the partitions' QOS, without which slurmctld does not start
  ansible.builtin.command:
    argv: [sacctmgr, --immediate, add, qos, "{{ item }}"]
  loop: "{{ gpudesk_partition_qos | difference(slurm_controller_qos.stdout_lines) }}"
  changed_when: true

- name: Put the new configuration to use
  ansible.builtin.meta: flush_handlers

- name: Start slurmctld
  ansible.builtin.systemd_service:
    name: slurmctld
    enabled: true
    state: started

- name: Wait until it has registered the cluster
  ansible.builtin.command: sacctmgr --noheader show association account=root
  register: slurm_controller_root
  until: slurm_controller_root.stdout is truthy
  retries: 60
  delay: 2
  changed_when: false
  check_mode: false
