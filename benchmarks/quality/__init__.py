"""How well each family of jobs detects. Each module's `quality()` prints its tables."""
