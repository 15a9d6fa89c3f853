"""Backends that run a network on NumPy arrays."""
