"""The front-door formula: its mediators, its regressions and its findings."""
