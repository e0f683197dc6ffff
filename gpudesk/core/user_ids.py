"""Which numbers are a person's, and not a system account's."""

FIRST_PERSONAL_UID = 1000
# Debian gives these to packages such as Slurm, systemd to its services; the last but one is nobody.
RESERVED_UIDS = range(60000, 65536)
