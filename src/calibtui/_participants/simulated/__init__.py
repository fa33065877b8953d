"""Simulated participants, whose true chance of success is known by construction."""
