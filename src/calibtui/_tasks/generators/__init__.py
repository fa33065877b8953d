"""Fresh tasks with computed keys, made from a level and a number.

A stored episode names its task only by id, so what a generator makes must never change. To
improve one, add it under a new name.
"""
