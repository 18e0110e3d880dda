"""The jobs of each family, with their parameters."""
