"""The site file's section on gpudesk's database."""

from gpudesk.core.settings.values import AbsolutePath, Section


class Database(Section):
    url_file: AbsolutePath | None = None
    portal_url_file: AbsolutePath | None = None
