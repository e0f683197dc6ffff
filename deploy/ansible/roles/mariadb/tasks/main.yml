---
- name: Configure it for slurmdbd
  ansible.builtin.copy:
    src: "{{ gpudesk_files }}/etc/mysql/mariadb.conf.d/80-gpudesk.cnf"
    dest: /etc/mysql/mariadb.conf.d/
    mode: "0644"
  register: mariadb_configuration

- name: Run MariaDB with that configuration
  ansible.builtin.systemd_service:
    name: mariadb
    enabled: true
    state: "{{ 'restarted' if mariadb_configuration is changed else 'started' }}"

- name: Look for Slurm's right to its database
  ansible.builtin.command:
    argv: [mariadb, --skip-column-names, --execute, "SELECT 1 FROM mysql.db WHERE User = 'slurm' AND Db = 'slurm_acct_db'"]
  register: mariadb_granted
  changed_when: false
  check_mode: false

- name: Make Slurm's database and account
  ansible.builtin.command:
    argv: [mariadb, --execute, "{{ gpudesk_accounting_sql }}"]
  when: mariadb_granted.stdout is falsy
  changed_when: true
