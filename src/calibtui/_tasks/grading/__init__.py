"""Decides whether an attempt succeeded."""
