"""Many episodes or games from one file: models, task sets, conditions and repeats."""
