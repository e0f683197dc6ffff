---
- name: Reload sshd
  ansible.builtin.systemd_service:
    name: ssh
    state: reloaded

# Jobs outlive this.
- name: Restart slurmd
  ansible.builtin.systemd_service:
    name: slurmd
    state: restarted
    daemon_reload: true
