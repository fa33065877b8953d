"""Members of a zip archive, read into memory within limits. Nothing is ever extracted."""

import copy
import io
import sys
import zipfile
import zlib
from pathlib import Path
from typing import Any

from calibtui._exchange import documents, limits
from calibtui._exchange.checking import Unusable, require
from calibtui._files.text import read_bytes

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
            return documents.parse(text)
        except Unusable as problem:
            raise Unusable(f"{name}: {problem}") from None

    def _unpack(self, member: zipfile.ZipInfo) -> bytes:
        """Never more than the member declares, whatever its data would unpack to."""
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
