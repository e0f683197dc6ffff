---
- name: Offer Debian's contrib and non-free packages
  when: ansible_facts.distribution == 'Debian'
  tags: [packages]
  block:
    - name: Ask apt which components it has
      ansible.builtin.command:
        argv: [apt-get, indextargets, --format, $(COMPONENT) $(REPO_URI), "Label: Debian", "Identifier: Packages"]
      register: debian_components_known
      changed_when: false
      check_mode: false

    - name: Add the others, from the same mirror
      vars:
        known: "{{ debian_components_known.stdout_lines | map('split') }}"
        missing: "{{ ['contrib', 'non-free', 'non-free-firmware'] | reject('in', known | map('first')) }}"
        mirror: "{{ known | map('last') | first }}"
      when: missing | length > 0
      block:
        - name: Install what Ansible needs to write a source
          ansible.builtin.apt:
            name: python3-debian
            install_recommends: false

        # With no Signed-By: apt refuses a source that names another key file than the machine's own entry does.
        - name: Add the source
          ansible.builtin.deb822_repository:
            name: gpudesk
            uris: "{{ mirror }}"
            suites: "{{ ansible_facts.distribution_release }}"
            components: "{{ missing }}"

        - name: Fetch its lists
          ansible.builtin.apt:
            update_cache: true
