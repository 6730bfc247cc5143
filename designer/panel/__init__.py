"""Units followed over periods: how they are laid out, and how their changes are compared."""
