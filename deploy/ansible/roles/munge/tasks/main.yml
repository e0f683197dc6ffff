---
- name: Read the key that the package made on the interface node
  ansible.builtin.slurp:
    src: /etc/munge/munge.key
  delegate_to: "{{ gpudesk_interface }}"
  run_once: true  # noqa: run-once[task]
  register: munge_wanted
  no_log: true

- name: Read this machine's key
  ansible.builtin.slurp:
    src: /etc/munge/munge.key
  register: munge_own
  no_log: true

# The key is not text, so it cannot pass through `copy`.
- name: Take over the interface node's key
  ansible.builtin.command:
    argv: [sh, -c, base64 --decode >/etc/munge/munge.key]
    stdin: "{{ munge_wanted.content }}"
  when: munge_own.content != munge_wanted.content
  changed_when: true
  no_log: true
  notify: Restart MUNGE

- name: Start MUNGE
  ansible.builtin.systemd_service:
    name: munge
    enabled: true
    state: started
