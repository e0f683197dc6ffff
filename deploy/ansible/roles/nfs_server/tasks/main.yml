---
- name: Make the folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    owner: root
    mode: go+rx
  loop: "{{ gpudesk_folders.values() }}"

# A request names 16 groups at most, and a student of many courses has more.
- name: Look up each user's groups on the server
  ansible.builtin.copy:
    content: |
      [mountd]
      manage-gids = y
    dest: /etc/nfs.conf.d/gpudesk.conf
    mode: "0644"

- name: Make the folder for exports
  ansible.builtin.file:
    path: /etc/exports.d
    state: directory
    mode: "0755"

- name: Export the folders to the cluster's machines
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/exports.d/gpudesk.exports"
    dest: /etc/exports.d/
    mode: "0644"
  notify: Reload the exports

# It is for exports with Kerberos, and fails at every boot of an enrolled machine that has no key for NFS.
- name: Mask rpc-svcgssd
  ansible.builtin.command:
    argv: [sh, -c, "systemctl reset-failed rpc-svcgssd; systemctl mask --now rpc-svcgssd"]
    creates: /etc/systemd/system/rpc-svcgssd.service

- name: Start the NFS server
  ansible.builtin.systemd_service:
    name: nfs-server
    enabled: true
    state: started
