"""Baseline data to design: the graph, propensity scores, trimming, adjustment, balance and gates."""
