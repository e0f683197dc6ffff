---
- name: Make the mount points
  ansible.builtin.command:
    argv: [install, --directory, --mode=755, "{{ item }}"]
    creates: "{{ item }}"
  loop: "{{ gpudesk_folders.values() }}"

# With `bg`, a machine that boots before the file server keeps trying.
- name: Mount the folders at every boot
  ansible.builtin.lineinfile:
    path: /etc/fstab
    regexp: ^[^#\s]+\s+{{ item | regex_escape }}\s
    line: "{{ hostvars[gpudesk_file_server].gpudesk_address }}:{{ item }} {{ item }} nfs4 hard,bg,nosuid,nodev 0 0"
    backup: true
  loop: "{{ gpudesk_folders.values() }}"
  notify: Tell systemd of the mounts

- name: Mount them now
  ansible.builtin.command:
    argv: [sh, -ec, 'mountpoint -q "$0" || { mount -o fg "$0"; echo mounted; }', "{{ item }}"]
  loop: "{{ gpudesk_folders.values() }}"
  register: nfs_client_mounted
  changed_when: nfs_client_mounted.stdout is truthy
