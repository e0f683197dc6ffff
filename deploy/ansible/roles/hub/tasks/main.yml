---
# The tested release, or with an older Node.js the last that runs on it.
- name: Install the proxy
  ansible.builtin.command:
    argv: [npm, install, --global, --no-audit, --no-fund, configurable-http-proxy@5 - 5.3.0]
    creates: /usr/local/bin/configurable-http-proxy
  tags: [packages]

- name: Take the checksums of what the services read
  ansible.builtin.shell: >-
    sha256sum {{ gpudesk_environment }}/source/installed-* /etc/gpudesk/site.toml {{ gpudesk_site.hub.certificate | quote }}
  register: hub_inputs
  changed_when: false
  check_mode: false

# The stamp is written last. So the next run finishes an interrupted one, which a handler would not.
- name: Make the site's groups in FreeIPA, install and restart the services, and apply the rules
  ansible.builtin.shell:
    executable: /bin/bash
    cmd: |
      set -e -o pipefail
      read -r password
      export KRB5CCNAME=$(mktemp)
      trap kdestroy EXIT
      printf '%s\n' "$password" | kinit {{ gpudesk_freeipa_admin | quote }} >/dev/null
      ipa console /dev/stdin <<'END'
      for name in {{ gpudesk_freeipa_groups | to_json }}:
          if not api.Command.group_find(cn=name)["count"]:
              api.Command.group_add(name)
      END
      printf '%s\n' "$password" | gpudesk hub install --admin={{ gpudesk_freeipa_admin | quote }}
      rm -f {{ gpudesk_environment }}/source/started-*
      touch {{ stamp }}
    stdin: "{{ ipaadmin_password }}"
    creates: "{{ stamp }}"
  vars:
    stamp: "{{ gpudesk_environment }}/source/started-{{ hub_inputs.stdout | hash }}"
  register: hub_installed
  # The result holds the task's standard input.
  no_log: true
  failed_when: false

- name: Report why that failed
  ansible.builtin.fail:
    msg: "{{ hub_installed.stderr }}"
  when: hub_installed.rc != 0

- name: Keep the services running
  ansible.builtin.systemd_service:
    name: "{{ item }}"
    enabled: true
    state: started
  loop: "{{ gpudesk_units }}"

- name: Wait for the hub to answer through the proxy
  ansible.builtin.uri:
    url: https://{{ gpudesk_site.hub.listen | replace('0.0.0.0', '127.0.0.1') }}/hub/health
    # The certificate is for the public name.
    validate_certs: false
    use_proxy: false
  register: hub_health
  until: hub_health is succeeded
  retries: 200
  delay: 3
