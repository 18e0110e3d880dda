"""Event logs of hosts, read into the four views. `formats.py` lists the formats."""

from crosshunt.readers.hostlogs.formats import read_host_logs

__all__ = ["read_host_logs"]
