---
# Kernels with an image or a data set need them, and an instructor can add a data set at any time.
# The leading - lets a kernel without this setting pass over it.
- name: Allow user namespaces, which Ubuntu's AppArmor restricts
  ansible.builtin.copy:
    content: |
      -kernel.apparmor_restrict_unprivileged_userns = 0
    dest: /etc/sysctl.d/90-gpudesk.conf
    mode: "0644"
  notify: Load the kernel's settings
