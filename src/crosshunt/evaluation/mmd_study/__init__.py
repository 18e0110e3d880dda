"""The study of transfer between tables."""
