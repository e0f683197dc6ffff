---
- name: Make its spool folder
  ansible.builtin.file:
    path: /var/spool/slurm/{{ inventory_hostname }}
    state: directory
    mode: "0755"

- name: Look for a gres.conf that the site wrote itself
  ansible.builtin.command:
    argv: [sh, -c, '[ ! -s "$0" ] || grep --files-without-match "^# Made by gpudesk" "$0" || true', /etc/slurm/gres.conf]
  register: slurm_node_own_gres
  changed_when: false
  check_mode: false

- name: Configure it, with ConstrainDevices
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/slurm/{{ item }}"
    dest: /etc/slurm/
    mode: "0644"
  loop: "{{ ['slurm.conf', 'cgroup.conf'] + ([] if slurm_node_own_gres.stdout else ['gres.conf']) }}"
  notify: Restart slurmd

# A login is in no job's cgroup, so it would have every GPU.
- name: Keep SSH on the node for administrators
  ansible.builtin.copy:
    content: |
      Match User *,!root,!{{ ansible_facts.env.SUDO_USER | default('root') }} Group *,!{{ allowed | join(',!') }}
          DenyUsers *
    dest: /etc/ssh/sshd_config.d/90-gpudesk.conf
    mode: "0644"
  vars:
    allowed: "{{ ['sudo', 'admins'] + gpudesk_site.admin_groups }}"
  notify: Reload sshd

- name: Link /data to the shared folders, where jobs look for data sets
  ansible.builtin.file:
    src: "{{ gpudesk_folders.shared }}"
    dest: /data
    state: link
  when: gpudesk_folders.values() | select('match', '/data(/|$)') | list is falsy

- name: Put the new configuration to use
  ansible.builtin.meta: flush_handlers

- name: Start slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    enabled: true
    state: started
