"""Outside agents, such as Claude Code, which reach their model through a recording proxy."""
