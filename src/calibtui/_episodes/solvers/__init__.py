"""Solvers: the loops that drive a participant through a task."""
