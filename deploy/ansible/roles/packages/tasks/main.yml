---
- name: List the installed packages
  ansible.builtin.command:
    argv: [dpkg-query, --show, '--showformat=${db:Status-Status} ${Package}\n']
    expand_argument_vars: false
  register: packages_known
  changed_when: false
  check_mode: false
  tags: [always]

# The other roles start each daemon once it has its settings.
- name: Install those that are missing
  ansible.builtin.apt:
    name: "{{ packages_missing }}"
    install_recommends: false
    policy_rc_d: 101
    update_cache: true
  when: packages_missing is truthy
  tags: [packages]
