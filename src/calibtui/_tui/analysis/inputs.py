Who = tuple[str, str]  # a participant and an origin
