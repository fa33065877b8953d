"""Reads a user's file as bytes or as text, within a limit on its size."""

import gzip
import io
import re
import zlib
from pathlib import Path

from calibtui._core.errors import InputError

MEGABYTE = 1_000_000
MAX_DATASET_BYTES = 200 * MEGABYTE

UNICODE = ("utf_8", "utf_16", "utf_32")
WINDOWS_1252 = "cp1252"


def read_text(path: Path, limit: int = MAX_DATASET_BYTES) -> str:
    """Read a Unicode file, gzipped or not, with Unix line ends."""
    return decode(read_unpacked(path, limit), path)[0]


def decode(
    data: bytes, path: Path, encodings: tuple[str, ...] = UNICODE, *, keep_line_ends: bool = False
) -> tuple[str, str]:
    """Return the text of a file's bytes, with Unix line ends, and the name of its encoding."""
    from charset_normalizer import from_bytes  # slow to import

    # Nothing is sampled, so UTF-8 always wins where it is valid. By how natural the text looks,
    # a file with "€5" in it would be read as Windows-1252.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=list(encodings), preemptive_behaviour=False
    ).best()
    if match is None or "\0" in str(match)[:16]:
        raise InputError(
            f"{path}: not UTF-8 text, nor UTF-16 with a byte-order mark",
            "Save the file as UTF-8, or a spreadsheet as .xlsx.",
        )
    text = str(match).lstrip("\ufeff")
    if "\r" in text and not keep_line_ends:  # CR CR LF is one line end that was converted twice
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text, match.encoding


def read_unpacked(path: Path, limit: int) -> bytes:
    """Read a file, undoing gzip whatever its name."""
    data = read_bytes(path, limit)
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data, limit, path)
    if data.startswith(b"PK\x03\x04"):
        raise InputError(f"{path}: this is a zip archive", "Unpack it and give the file inside.")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is only a Git LFS pointer", "Run git lfs pull.")
    return data


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise InputError(f"{path}: not an ordinary file", "Put an ordinary file in its place.")
        _refuse_if_over(limit, path.stat().st_size, path)
        with path.open("rb") as file:
            return _within(limit, file.read(limit + 1), path)
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{error.filename or path}: cannot be read ({error.strerror})",
        "Check the path and its permissions.",
    )


def stem_of(path: Path) -> str:
    """Return the file's name without any of the endings that saving and packing add."""
    return re.sub(r"(?i)(?<=.)(\.(toml|jsonl?|ndjson|gz|txt))+$", "", path.name)


def _gunzip(data: bytes, limit: int, path: Path) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            return _within(limit, file.read(limit + 1), path)
    except (OSError, EOFError, zlib.error):
        raise InputError(
            f"{path}: the gzip data is damaged or cut short", "Download or copy it again."
        ) from None


def _within(limit: int, data: bytes, path: Path) -> bytes:
    _refuse_if_over(limit, len(data), path)
    return data


def _refuse_if_over(limit: int, size: int, path: Path) -> None:
    if size > limit:
        raise InputError(
            f"{path}: larger than the limit of {limit // MEGABYTE} MB", "Shorten or split it."
        )
