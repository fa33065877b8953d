"""Reads a confidence, a decision or a judgement from what a model or a person wrote."""
