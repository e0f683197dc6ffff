---
- name: Install gpudesk, JupyterHub and JupyterLab
  tags: [packages]
  vars:
    wheel: "{{ lookup('ansible.builtin.fileglob', gpudesk_generated ~ '/*.whl') }}"
    pins: "{{ gpudesk_checkout }}/constraints.txt"
    source: "{{ gpudesk_environment }}/source"
    pip: ["{{ gpudesk_environment }}/bin/pip", install, --no-cache-dir, "--constraint={{ source }}/constraints.txt"]
  block:
    - name: Make the environment
      ansible.builtin.command:
        argv: [python3, -m, venv, "{{ gpudesk_environment }}"]
        creates: "{{ gpudesk_environment }}/bin/pip"

    - name: Copy the wheel, and the versions that gpudesk is tested with
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ source }}/"
        mode: "0644"
        directory_mode: "0755"
      loop: ["{{ wheel }}", "{{ pins }}"]
      loop_control:
        label: "{{ item | basename }}"
      register: software_source

    - name: Install them unless this machine has them
      ansible.builtin.command:
        argv:
          - sh
          - -ec
          - |
            umask 022
            {{ pip | map('quote') | join(' ') }} "$0[mariadb]"
            {{ pip | map('quote') | join(' ') }} --force-reinstall --no-deps "$0"
            rm -f {{ source }}/installed-*
            touch {{ stamp }}
          - "{{ source }}/{{ wheel | basename }}"
        creates: "{{ stamp }}"
      vars:
        stamp: "{{ source }}/installed-{{ software_source.results | map(attribute='checksum') | join | hash }}"

- name: Put the command on the PATH
  ansible.builtin.file:
    src: "{{ gpudesk_environment }}/bin/gpudesk"
    dest: /usr/local/bin/gpudesk
    state: link

- name: Restore the backup onto a machine that has no hub yet
  ansible.builtin.command:
    argv: [gpudesk, restore, "{{ restore }}"]
    creates: "{{ gpudesk_site.hub.state_folder }}/proxy/token"
  when: inventory_hostname == gpudesk_interface and restore is defined

- name: Install the site file
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/gpudesk/site.toml"
    dest: /etc/gpudesk/
    mode: "0644"
    directory_mode: "0755"
  when: inventory_hostname == gpudesk_interface

- name: Remove a node's copy of it, which would go stale
  ansible.builtin.file:
    path: /etc/gpudesk/site.toml
    state: absent
  when: inventory_hostname != gpudesk_interface
