---
- name: Keep the clock right, for Kerberos and MUNGE
  ansible.builtin.systemd_service:
    name: systemd-timesyncd
    state: started
  when: gpudesk_clock is truthy

# The hub knows a job's node by its address, so no machine may take its own name for loopback.
- name: Take the machine's name off loopback
  ansible.builtin.lineinfile:
    path: /etc/hosts
    regexp: ^127\.0\.1\.1\s
    state: absent

- name: Name the cluster's machines
  ansible.builtin.blockinfile:
    path: /etc/hosts
    marker: "# {mark} gpudesk"
    block: "{{ lookup('ansible.builtin.file', gpudesk_files ~ '/etc/hosts.gpudesk') }}"
