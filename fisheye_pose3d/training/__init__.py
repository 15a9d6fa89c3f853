"""Rendering and training. Needs the `train` extra; inference never imports it."""
