"""The whole site file: the base tables, and those of every feature."""

from typing import TYPE_CHECKING

from gpudesk.app.features import FEATURES
from gpudesk.core.feature import parts
from gpudesk.core.settings.site import BaseSite

if TYPE_CHECKING:
    # Code that needs a feature's tables says so, as in `PoolSite.of(site).pool`.
    Site = BaseSite
else:

    class Site(*reversed(parts(FEATURES, "settings")), BaseSite):
        features = FEATURES
