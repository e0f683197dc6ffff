"""The site file's section on gpudesk's database."""

from gpudesk.core.settings.values import AbsolutePath, Section


class Database(Section):
    url_file: AbsolutePath | None = None
    """Holds the address of a [MariaDB database](../administer/mariadb.md). Without it, SQLite is used."""
    portal_url_file: AbsolutePath | None = None
    """Holds that database's address for the portal, with an account that has `SELECT` alone."""
