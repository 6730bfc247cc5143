"""Causal graphs and what they say."""
