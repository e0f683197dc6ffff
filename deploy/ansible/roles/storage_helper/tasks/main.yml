---
- name: Make the helper's key and its installer on the interface node
  ansible.builtin.command: gpudesk storage installer
  delegate_to: "{{ gpudesk_interface }}"
  register: storage_helper_installer
  changed_when: false

- name: Install the helper, which that key alone may run
  ansible.builtin.command:
    cmd: python3
    stdin: "{{ storage_helper_installer.stdout }}"
  register: storage_helper_installed
  changed_when: storage_helper_installed.stdout is not search('Nothing has changed')

- name: Read the file server's host key
  ansible.builtin.slurp:
    src: /etc/ssh/ssh_host_ed25519_key.pub
  register: storage_helper_host_key

- name: Make it known to the interface node
  ansible.builtin.copy:
    content: "{{ gpudesk_address }},[{{ gpudesk_address }}]:{{ gpudesk_site.install.ssh_port }} {{ storage_helper_host_key.content | b64decode }}"
    dest: "{{ gpudesk_storage_known_hosts }}"
    mode: "0644"
  delegate_to: "{{ gpudesk_interface }}"
