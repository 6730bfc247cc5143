"""What is measured of a design, whichever method built it."""
