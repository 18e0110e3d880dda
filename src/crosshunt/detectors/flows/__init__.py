"""Finding attacks in flows: contacts, the evidence against them, and the models."""
