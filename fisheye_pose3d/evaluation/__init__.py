"""Accuracy metrics on labelled datasets."""
