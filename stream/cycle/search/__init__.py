"""The search behind the `fit` method."""
