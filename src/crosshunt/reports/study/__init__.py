"""The report of the protocol study."""
