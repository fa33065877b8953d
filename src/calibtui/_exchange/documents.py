"""Reads untrusted JSON, from a file or a zip archive, within limits. Nothing is ever extracted."""

import copy
import io
import json
import re
import sys
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from calibtui._exchange import limits
from calibtui._exchange.checking import UnknownKind, Unusable, require
from calibtui._files.json_records import objects_in
from calibtui._files.text import read_bytes, read_text

_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def load(path: Path) -> Any:
    """Load a JSON file in any Unicode encoding, gzipped or not. JSON Lines give a list."""
    text = read_text(path, limits.MAX_DOCUMENT_BYTES)
    start = text[:4096].lstrip()
    require(text.strip(), "it is empty")
    if not start.startswith(("{", "[")):
        raise UnknownKind("it is not JSON")
    if is_named_as_lines(path):
        _refuse_too_many_values(text)
        records = [row.values for row in objects_in(text, path)]
        text = json.dumps(records[0] if len(records) == 1 else records)
    return parse(text)


def load_related(path: Path, what: str) -> Any:
    """Load a file that belongs with the one being read, such as "its report"."""
    try:
        return load(path)
    except Unusable as problem:
        raise Unusable(f"{what}, {path.name}, cannot be used: {problem}") from None


def is_named_as_lines(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))


def _refuse_too_many_values(text: str) -> None:
    values = sum(map(text.count, "[{,"))
    require(values <= limits.MAX_VALUES, f"it holds over {limits.MAX_VALUES:,} values")


def parse(text: str) -> Any:
    """Parse JSON. NaN is let through, since Inspect writes it.

    Half a surrogate pair becomes U+FFFD.
    """
    _refuse_too_many_values(text)
    try:
        document = json.loads(text)
        if _SURROGATE_ESCAPE.search(text):
            document = json.loads(
                _SURROGATE.sub("\ufffd", json.dumps(document, ensure_ascii=False))
            )
    except json.JSONDecodeError as error:
        rest = text[error.pos :].strip()
        if error.msg.startswith("Unterminated") or (len(rest) < 6 and not set(rest) & set("]}")):
            raise Unusable("its JSON is cut short") from None
        raise Unusable(
            f"it is not valid JSON ({error.msg} at line {error.lineno}, column {error.colno})"
        ) from None
    except RecursionError:
        raise Unusable("it is nested too deeply") from None
    except ValueError:
        raise Unusable("it holds a number that is too long") from None
    return document


def field(value: Any, *keys: str | int) -> Any:
    """Return `value[key][key]…`, or None if any step is missing."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def text_at(value: Any, *keys: str | int) -> str:
    found = field(value, *keys)
    return found if isinstance(found, str) else ""


def list_at(value: Any, *keys: str | int) -> list[Any]:
    found = field(value, *keys)
    return found if isinstance(found, list) else []


def number_at(value: Any, *keys: str | int) -> float | None:
    found = field(value, *keys)
    if isinstance(found, str):
        with suppress(ValueError):
            found = float(found)
    is_number = isinstance(found, int | float) and not isinstance(found, bool)
    return found if is_number and abs(found) < 2**63 else None


def count_at(value: Any, *keys: str | int) -> int:
    return int(number_at(value, *keys) or 0)


if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAGIC = b"PK\x03\x04"

_DIRECTORY_ENTRY = b"PK\x01\x02"
_ZSTANDARD = 93
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, zstd.ZstdError),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),  # from absurd headers
)


class Archive:
    def __init__(self, path: Path) -> None:
        data = read_bytes(path, limits.MAX_UNPACKED_BYTES)
        require(data.count(_DIRECTORY_ENTRY) <= limits.MAX_MEMBERS, "it has too many members")
        self._room = limits.MAX_UNPACKED_BYTES
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _DAMAGE:
            raise Unusable("the zip archive is damaged or cut short") from None
        # Where a name is repeated, the later member replaces the earlier.
        self.names = list(dict.fromkeys(self._zip.namelist()))

    def document(self, name: str) -> Any:
        member = self._zip.getinfo(name)
        self._room -= member.file_size
        for over, limit in (
            (member.file_size > limits.MAX_DOCUMENT_BYTES, limits.MAX_DOCUMENT_BYTES),
            (self._room < 0, limits.MAX_UNPACKED_BYTES),
        ):
            require(not over, f"it unpacks to over {limit // limits.MEGABYTE:,} MB, at {name}")
        try:
            data = self._unpack(member)
            if len(data) != member.file_size or zlib.crc32(data) != member.CRC:
                raise zipfile.BadZipFile
            text = data.decode("utf-8-sig")
        except _DAMAGE:
            raise Unusable(f"its member {name} is damaged") from None
        try:
            return parse(text)
        except Unusable as problem:
            raise Unusable(f"{name}: {problem}") from None

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """Unpack a member, stopping just past the size that it declares."""
        if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            with self._zip.open(member) as file:
                return file.read(member.file_size + 1)
        require(member.compress_type == _ZSTANDARD, "it is compressed in a way Inspect never uses")
        # Where zipfile knows Zstandard at all, it stops at the first frame. Inspect writes several.
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC  # it is that of the unpacked data
        with self._zip.open(packed) as file, zstd.ZstdFile(file) as unpacked:
            return unpacked.read(member.file_size + 1)
