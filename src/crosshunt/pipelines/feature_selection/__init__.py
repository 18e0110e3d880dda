"""Choose the features that a model sees."""
