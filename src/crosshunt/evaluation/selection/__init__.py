"""Feature selection measured by cross-validation, beside its rivals."""
