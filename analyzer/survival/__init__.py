"""What the estimators of a time to an event share: risk sets, curves, and the partial likelihood."""
