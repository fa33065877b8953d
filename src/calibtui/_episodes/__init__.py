"""Plays one episode: the solver's loop, the questions on the way, and the grade."""
