"""prespec runs an observational study as a good trial is run: design first, outcomes last."""
