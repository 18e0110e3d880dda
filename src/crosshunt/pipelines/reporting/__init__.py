"""Write what users read."""
