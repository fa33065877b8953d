"""An image's own tree, as the base of a workspace."""

import hashlib
import os
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import IO

from calibtui._core.errors import CalibError, InputError
from calibtui._sandbox.base import Environment
from calibtui._sandbox.base_trees import MAX_BYTES, MAX_FILES, Base, base_for, is_git_name
from calibtui._sandbox.container.engine import Image, check_workdir, find_image, last_line
from calibtui._sandbox.snapshots import Entry, is_valid_path
from calibtui._sandbox.trees import put


def image_base(environment: Environment) -> Base:
    """Copy the image's workdir out as a base, without running anything in it. It blocks."""
    check_workdir(environment.workdir)
    image, workdir = find_image(environment.image), environment.workdir.rstrip("/")

    def unpack(into: Path) -> str:
        digest = _copy_out(image, workdir, into)
        return f"{workdir} of an image (files {digest[:16]})"

    return base_for((image.id, workdir), unpack, all_tracked=False)


def extract(archive: IO[bytes], into: Path) -> str:
    """Write out the one folder in a tar stream, less any history. Returns a hash of its files."""
    written: dict[str, tuple[str, str]] = {}
    room = MAX_BYTES
    with tarfile.open(fileobj=archive, mode="r|") as members:
        for number, member in enumerate(members):
            path = member.name.lstrip("/").partition("/")[2]
            room -= member.size
            if room < 0 or number > MAX_FILES:
                raise _unusable("it is too large")
            if not path or any(map(is_git_name, path.split("/"))):
                continue
            if not is_valid_path(path):
                raise _unusable(f"it holds the path {path!r:.200}")
            if member.isdir():
                entry = Entry(path, "folder")
            elif member.issym():
                entry = Entry(path, "link", os.fsencode(member.linkname))
            elif member.isreg() or member.islnk():
                data = _content(members, member, into, written)
                room -= len(data) * member.islnk()
                entry = Entry(path, "executable" if member.mode & 0o100 else "file", data)
            else:
                continue  # a device or a pipe
            parent = path.rpartition("/")[0]
            if path in written or (parent and written.get(parent, ("",))[0] != "folder"):
                raise _unusable(f"{path!r:.200} is repeated, or is not in a folder")
            put(into, entry)
            if entry.kind in ("file", "executable"):
                os.utime(into / path, (member.mtime, member.mtime))
            written[path] = entry.kind, hashlib.sha256(entry.data).hexdigest()
    return hashlib.sha256(ascii(sorted(written.items())).encode()).hexdigest()


def _content(
    members: tarfile.TarFile,
    member: tarfile.TarInfo,
    into: Path,
    written: dict[str, tuple[str, str]],
) -> bytes:
    if member.isreg():
        content = members.extractfile(member)
        assert content
        return content.read()
    twin = member.linkname.lstrip("/").partition("/")[2]
    if written.get(twin, ("",))[0] not in ("file", "executable"):
        raise _unusable(f"{member.name!r:.200} is a hard link to something outside it")
    return (into / twin).read_bytes()


def _copy_out(image: Image, workdir: str, into: Path) -> str:
    engine = image.engine
    made = engine.ask("create", "--pull=never", "--network=none", "--entrypoint=sh", image.id)
    if made.returncode:
        raise CalibError(
            f"{engine.name} failed: {last_line(made.stderr)}", "Run `calibtui doctor`."
        )
    container = made.stdout.strip()
    try:
        with tempfile.TemporaryFile() as archive:
            copied = subprocess.run(
                [*engine.command, "cp", f"{container}:{workdir}", "-"],
                stdin=subprocess.DEVNULL,
                stdout=archive,
                stderr=subprocess.PIPE,
                check=False,
            )
            if copied.returncode:
                why = last_line(copied.stderr.decode(errors="replace"))
                raise _unusable(why.replace(container, "of the image"))
            archive.seek(0)
            return extract(archive, into)
    except (tarfile.TarError, OverflowError) as error:
        raise _unusable(str(error)) from None
    finally:
        engine.ask("rm", "--force", "--volumes", container)


def _unusable(why: str) -> InputError:
    return InputError(f"The image's workdir cannot be used: {why}", "Check the task's `workdir`.")
