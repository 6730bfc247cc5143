"""A frozen design and its outcomes to estimates."""
