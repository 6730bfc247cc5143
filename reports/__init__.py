"""A study's record as one HTML file."""
