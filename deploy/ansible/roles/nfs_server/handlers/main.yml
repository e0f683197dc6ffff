---
- name: Reload the exports
  ansible.builtin.command: exportfs -ra
  changed_when: true
