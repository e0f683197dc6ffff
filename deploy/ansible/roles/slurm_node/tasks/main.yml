---
- name: Make its spool folder
  ansible.builtin.file:
    path: /var/spool/slurm/{{ inventory_hostname }}
    state: directory
    mode: "0755"

- name: Configure it, with ConstrainDevices
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/slurm/{{ item }}"
    dest: /etc/slurm/
    mode: "0644"
  loop: [slurm.conf, gres.conf, cgroup.conf]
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
