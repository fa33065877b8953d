"""Reads the trajectories that other programs record."""
