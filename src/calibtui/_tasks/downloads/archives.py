"""Unpack a .tar.gz of plain files, within one folder and within bounds."""

import gzip
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath

from calibtui._core.background import OnProgress
from calibtui._tasks.downloads.errors import Unusable
from calibtui._tasks.downloads.registry import MB

MOST_BYTES = 1000 * MB
MOST_ENTRIES = 50_000


def unpack(archive: Path, to: Path, text: str, on_progress: OnProgress) -> None:
    """The contents of the archive's one top folder become those of `to`."""
    try:
        _check_compression(archive, text, on_progress)
        with tarfile.open(archive, "r:gz") as tar:
            members = _checked_members(tar)
            for done, member in enumerate(members):
                on_progress(text, done, len(members))
                _write(tar, member, to.joinpath(*PurePosixPath(member.name).parts[1:]))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise Unusable(f"the archive is damaged ({error})") from None
    except (FileExistsError, NotADirectoryError, IsADirectoryError):
        raise Unusable("the archive holds two things of one name") from None


def _check_compression(archive: Path, text: str, on_progress: OnProgress) -> None:
    """tarfile neither reads as far as gzip's own checksum nor bounds the size of a header."""
    size = 0
    with gzip.open(archive) as stream:
        while block := stream.read(MB):
            on_progress(text)
            size += len(block)
            _check_size(size)


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise Unusable(f"the archive unpacks to more than {MOST_BYTES / MB:g} MB")


def _checked_members(tar: tarfile.TarFile) -> list[tarfile.TarInfo]:
    tops: set[str] = set()
    members, size = [], 0
    for member in tar:
        path = PurePosixPath(member.name)
        if path.is_absolute() or ".." in path.parts or "\0" in member.name:
            raise Unusable(f"the archive's {member.name!r} would land outside its folder")
        if not (member.isfile() or member.isdir()):
            raise Unusable(f"the archive's {member.name!r} is a link or a device")
        tops.update(path.parts[:1])
        if len(tops) > 1 or (member.isfile() and len(path.parts) < 2):
            raise Unusable("the archive does not keep everything in one top folder")
        size += member.size  # a sparse file is larger than the room that it takes in the archive
        _check_size(size)
        members.append(member)
        if len(members) > MOST_ENTRIES:
            raise Unusable(f"the archive has more than {MOST_ENTRIES:,} entries")
    if not size:
        raise Unusable("the archive is empty")
    return members


def _write(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> None:
    if (source := tar.extractfile(member)) is None:
        path.mkdir(parents=True, exist_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as output:
        shutil.copyfileobj(source, output)
    if member.mode & 0o100:
        path.chmod(0o755)
