---
- name: Load the kernel's settings
  ansible.builtin.systemd_service:
    name: systemd-sysctl
    state: restarted
