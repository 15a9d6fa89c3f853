"""Fisheye scenes with exact labels."""
