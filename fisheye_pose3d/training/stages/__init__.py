"""One module for each network: its samples, its loss and its validation."""
