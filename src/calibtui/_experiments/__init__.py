"""Designs of many episodes, each with rules of its own."""
