"""Local polynomials at a cutoff, for the blind diagnostics and for the estimates."""
