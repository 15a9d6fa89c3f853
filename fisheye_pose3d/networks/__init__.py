"""The networks, their re-projection loss and their weights files."""
