"""Reads all that offers and Slurm's accounting depend on."""

from sqlalchemy import Connection

from gpudesk.core.feature import parts
from gpudesk.core.settings.site import BaseSite
from gpudesk.policy.records import NO_RECORDS, Records


def read_records(connection: Connection, site: BaseSite) -> Records:
    """A feature's part takes the connection and the records so far, and returns them with its own."""
    records = NO_RECORDS
    for add in parts(site.features, "records"):
        records = add(connection, records)
    return records
