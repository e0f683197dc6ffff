---
- name: Open only HTTPS and SSH to the outside
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/nftables.conf"
    dest: /etc/nftables.conf
    mode: "0644"
    backup: true
    validate: nft --check --file %s
  notify: Reload the firewall

- name: Start the firewall
  ansible.builtin.systemd_service:
    name: nftables
    enabled: true
    state: started
