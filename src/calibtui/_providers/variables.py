"""Variables from the real environment and from the working folder's `.env`, which are kept apart.

A cloned folder can bring its own `.env`. Its values stay out of `os.environ`, where every library
and child process would obey them: a proxy, a certificate file, an editor or a Python path.
"""

import os

dotenv: dict[str, str] = {}  # filled when the settings are loaded


def variable(name: str) -> str:
    """Return a key or a base URL, from the environment or else from `.env`. Empty if unset."""
    return os.environ.get(name, dotenv.get(name, "")).strip()
