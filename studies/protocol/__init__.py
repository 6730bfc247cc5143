"""The protocol: its model, how it is read, and what is checked without any data."""
