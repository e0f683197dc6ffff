---
# The worker sets each limit. ZFS needs nothing switched on for that.
- name: Switch on btrfs quotas
  ansible.builtin.command:
    argv: [sh, -ec, 'btrfs qgroup show "$0" >/dev/null 2>&1 || { btrfs quota enable "$0"; echo enabled; }', "{{ item }}"]
  loop: "{{ gpudesk_folders.values() }}"
  when: gpudesk_site.storage.quotas == 'btrfs'
  register: quotas_enabled
  changed_when: quotas_enabled.stdout is truthy

# ext4 and XFS can get quotas only while they are not mounted.
- name: Check that the file systems were mounted with usrquota and grpquota
  ansible.builtin.command:
    argv: [sh, -c, 'quotaon --print-state --user --group "$(stat --format=%m "$0")"', "{{ item }}"]
  loop: "{{ gpudesk_folders.values() }}"
  when: gpudesk_site.storage.quotas == 'setquota'
  register: quotas_state
  changed_when: false
  failed_when: quotas_state.stdout.count(' is on') != 2
