"""Opening a table of records, whatever kind of file holds it."""

from rangecast.data.formats.opening import Source, read_table

__all__ = ["Source", "read_table"]
