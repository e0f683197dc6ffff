"""The configuration files that follow from a site file. Ansible and the trial both install these."""
