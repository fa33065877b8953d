"""Parses what follows the colon in a set's name, as in `mbpp:easy,repo` or `trace:level=5`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from calibtui._core.errors import InputError, did_you_mean


@dataclass
class Options:
    """Each reader takes those that it knows. What is left over is a mistake."""

    given: dict[str, str | None] = field(default_factory=dict)  # None for a bare word
    _known: list[str] = field(default_factory=list)
    _full_paths: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Options":
        given: dict[str, str | None] = {}
        for part in filter(str.strip, text.split(",")):
            name, equals, value = (piece.strip() for piece in part.partition("="))
            if name.lower() in given:
                raise InputError(f"The option {name!r} is given twice", "Give it once.")
            given[name.lower()] = value if equals else None
        return cls(given)

    def flag(self, name: str) -> bool:
        self._known.append(name)
        if self.given.get(name) is not None:
            raise InputError(f"The option {name} takes no value", f"Write {name} alone.")
        return name in self.given

    def text(self, name: str, default: str = "") -> str:
        self._known.append(name)
        if name in self.given and not self.given[name]:
            raise InputError(f"The option {name} has no value", f"Write {name}=VALUE.")
        return self.given.get(name) or default

    def choice(self, name: str, choices: Collection[str]) -> str:
        value = self.text(name).lower()
        if value and value not in choices:
            listed = ", ".join(filter(None, choices))
            raise InputError(f"The option {name} cannot be {value!r}", f"Choose from {listed}.")
        return value

    def path(self, name: str) -> Path | None:
        if not (text := self.text(name)):
            return None
        try:
            path = Path(text).expanduser().resolve()
        except (OSError, ValueError, RuntimeError):
            raise InputError(f"{name}={text} is not a path", "Give a folder's path.") from None
        if "," not in str(path):  # it would be read as two options
            self._full_paths[name] = str(path)
        return path

    def with_full_paths(self, written: str) -> str:
        """Make the paths in the options absolute, since they are read again from other folders."""
        parts = [(part.partition("=")[0].strip().lower(), part) for part in written.split(",")]
        full = self._full_paths
        return ",".join(f"{name}={full[name]}" if name in full else part for name, part in parts)

    def number(self, name: str, default: int, least: int, most: int) -> int:
        text = self.text(name, str(default))
        if not (
            text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most
        ):
            raise InputError(
                f"The option {name} cannot be {text!r}",
                f"Give a whole number from {least} to {most}.",
            )
        return int(text)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """Put back the options that a failed reader took, so that none is silently ignored."""
        known = list(self._known)
        try:
            yield
        except InputError:
            self._known = known
            raise

    def untaken_words(self) -> list[str]:
        return [
            name for name, value in self.given.items() if value is None and name not in self._known
        ]

    def refuse_the_rest(self, owner: str, labels: list[str]) -> None:
        """Refuse options that no one took. `labels` are the set's tiers and domains, which pass."""
        known = list(dict.fromkeys([*self._known, *labels]))
        for name, value in self.given.items():
            if name not in (known if value is None else self._known):
                raise InputError(
                    f"{owner} has no option {name!r}",
                    f"{did_you_mean(name, known)}It takes {', '.join(known[:30])}.",
                )
