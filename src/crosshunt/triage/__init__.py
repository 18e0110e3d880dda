"""The page on which a hunter judges findings."""
