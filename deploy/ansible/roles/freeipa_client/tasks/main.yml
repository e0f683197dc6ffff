---
# SSSD starts these responders itself once the machine is enrolled, and their sockets would then fail at every boot.
- name: Mask SSSD's sockets  # noqa: command-instead-of-module
  ansible.builtin.command:
    cmd: >-
      systemctl mask --now
      sssd-nss.socket sssd-pac.socket sssd-pam.socket sssd-pam-priv.socket sssd-ssh.socket sssd-sudo.socket
    creates: /etc/systemd/system/sssd-sudo.socket

# The installer undoes its own work when it fails.
- name: Enrol the machine
  ansible.builtin.command:
    argv: "{{ installer + servers | map('regex_replace', '^', '--server=') + (['--force-join'] if is_replacement else []) }}"
    stdin: "{{ ipaadmin_password }}"
    creates: /etc/ipa/default.conf
  vars:
    is_replacement: "{{ inventory_hostname == gpudesk_interface and restore is defined }}"
    servers: "{{ [gpudesk_site.freeipa.server] + gpudesk_site.freeipa.replicas }}"
    installer:
      - ipa-client-install
      - --unattended
      - --no-ntp
      - --no-nisdomain
      - --principal={{ gpudesk_freeipa_admin }}
      - --hostname={{ gpudesk_full_name }}
      - --domain={{ gpudesk_site.install.freeipa_domain or gpudesk_site.freeipa.server.partition('.')[2] }}
  register: freeipa_client_enrolled
  # The result holds the task's standard input.
  no_log: true
  failed_when: false

- name: Report why that failed
  ansible.builtin.fail:
    msg: |-
      {{ freeipa_client_enrolled.stderr | default(freeipa_client_enrolled.msg, true) }}
      If this machine replaces one of the same name, first run: ipa host-disable {{ gpudesk_full_name }}
  when: freeipa_client_enrolled.rc != 0

# On a busy boot it gives up after 10 s and stays down. Then the machine knows none of FreeIPA's users.
- name: Have SSSD start again after a failure
  ansible.builtin.copy:
    src: sssd-restart.conf
    dest: /etc/systemd/system/sssd.service.d/
    mode: "0644"
    directory_mode: "0755"
  register: freeipa_client_restarts

- name: Keep SSSD running
  ansible.builtin.systemd_service:
    name: sssd
    state: started
    daemon_reload: "{{ freeipa_client_restarts is changed }}"
