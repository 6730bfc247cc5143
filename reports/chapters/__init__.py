"""The report's chapters, each as sections of blocks."""
