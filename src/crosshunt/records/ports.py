"""The ranges of ports."""

WELL_KNOWN, EPHEMERAL = 1024, 32768  # a service's port is below the first, and a client's from the second
