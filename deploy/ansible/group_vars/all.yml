---
# What comes from the site file is in the inventory: see `gpudesk site inventory`.
ansible_port: "{{ gpudesk_site.install.ssh_port }}"
gpudesk_checkout: "{{ playbook_dir }}/../.."
gpudesk_generated: "{{ playbook_dir }}/.generated"
gpudesk_files: "{{ gpudesk_generated }}/files"
gpudesk_interface: "{{ groups.interface_node | first }}"
gpudesk_file_server: "{{ groups.file_server | first }}"
gpudesk_freeipa_admin: "{{ ipaadmin_principal | default('admin') }}"
gpudesk_folders:
  homes: "{{ gpudesk_site.storage.homes }}"
  shared: "{{ gpudesk_site.storage.shared }}"
# To build a module for the running kernel, and for those that follow it.
gpudesk_debian_headers:
  - linux-headers-{{ ansible_facts.kernel }}
  - linux-headers-{{ 'arm64' if ansible_facts.architecture == 'aarch64' else 'amd64' }}
# What the machine had when the role `packages` began.
gpudesk_installed: "{{ packages_known.stdout_lines | select('match', 'installed ') | map('split') | map('last') }}"
# Kerberos and MUNGE need the right time.
gpudesk_clock: "{{ [] if gpudesk_installed | intersect(['chrony', 'ntpsec', 'openntpd']) else ['systemd-timesyncd'] }}"
