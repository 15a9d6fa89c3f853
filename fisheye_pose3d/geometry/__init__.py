"""Lens, virtual views, skeleton and root solver. Imports nothing else of the package."""
