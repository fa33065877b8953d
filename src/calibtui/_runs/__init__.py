"""Builds episodes and runs them: the scheduler, spending caps, forks and corrections."""
