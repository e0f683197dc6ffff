"""Every table, whichever feature defines it."""

import sqlalchemy as sa

from gpudesk.app.features import FEATURES
from gpudesk.core.database.tables import METADATA
from gpudesk.core.feature import parts


def whole_schema() -> sa.MetaData:
    parts(FEATURES, "tables")
    return METADATA
