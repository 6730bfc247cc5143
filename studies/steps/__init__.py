"""The steps of a study. Each is one transaction, and is not done twice."""
