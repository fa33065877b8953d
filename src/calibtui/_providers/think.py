"""Tags in a stream of text."""

OPEN = "<think>"


def unfinished_tag(text: str, *tags: str) -> int:
    """Where a tag may be starting at the end of the text; the text's length if none is."""
    start = text.rfind("<")
    if start >= 0 and any(tag.startswith(text[start:]) for tag in tags):
        return start
    return len(text)
