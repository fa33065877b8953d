"""Whoever answers an episode's requests: a model, a person or a simulation."""
