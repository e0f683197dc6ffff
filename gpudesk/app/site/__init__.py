"""The site file: who may have what, on which machines."""

from gpudesk.app.site.load import load_site, site_path
from gpudesk.app.site.model import Site

__all__ = ["Site", "load_site", "site_path"]
