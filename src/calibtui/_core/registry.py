"""Finds the implementations of an extension point, in our own package and in installed ones."""

import pkgutil
from collections.abc import Mapping
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Generic, TypeVar

from calibtui._core.errors import CalibError, InputError, did_you_mean

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")


class Registry(Generic[T]):
    """The named implementations of one protocol. Each is imported when it is first needed.

    One of ours is a module of `package` that defines `attribute`, and is named after that module,
    with hyphens for underscores. Another package's is an entry point in `group`. If both have the
    same name, ours is used, so installing a package cannot change what a stored name means.
    """

    def __init__(
        self,
        noun: str,
        package: str = "",
        attribute: str = "",
        group: str = "",
        reserved: Mapping[str, str] | None = None,
    ) -> None:
        """`reserved` has those of ours that are not chosen by name, each with how it is chosen."""
        self.noun, self.group, self._reserved = noun, group, reserved or {}
        self._package, self._attribute = package, attribute
        self._loaded: dict[str, T] = {}

    def find(self, name: str) -> T | None:
        """Return the implementation of this name, if any. Raises CalibError if it is broken."""
        if name in self._reserved:
            return None
        if name not in self._loaded:
            found = self._built_in(name) or self._installed(name)
            if found is None:
                return None
            self._loaded[name] = found
        return self._loaded[name]

    def get(self, name: str) -> T:
        """Like `find`, but an unknown name is an InputError that lists the known ones."""
        if (found := self.find(name)) is not None:
            return found
        if name in self._reserved:
            raise InputError(f"The {self.noun} {name} is not chosen by name", self._reserved[name])
        known = self.all()
        choices = f"Choose from {', '.join(known)}." if known else "Install a package that adds it."
        raise InputError(
            f"There is no {self.noun} called {name!r}", did_you_mean(name, known) + choices
        )

    def all(self) -> dict[str, T]:
        """Load every implementation, ours first, leaving out those that `failures` lists."""
        return self._everything[0]

    def built_in(self) -> dict[str, T]:
        """Load our own implementations, without looking at what is installed."""
        found = {name: self._built_in(name) for name in self._modules}
        return {name: one for name, one in found.items() if one is not None}

    def failures(self) -> list[CalibError]:
        """Say why each broken implementation could not be loaded."""
        return self._everything[1]

    @cached_property
    def _everything(self) -> tuple[dict[str, T], list[CalibError]]:
        loaded, failures = {}, []
        for name in dict.fromkeys([*self._modules, *self._entry_points]):
            try:
                if (found := self.find(name)) is not None:
                    loaded[name] = found
            except CalibError as error:
                failures.append(error)
        return loaded, failures

    @cached_property
    def _modules(self) -> dict[str, str]:
        found = pkgutil.iter_modules(import_module(self._package).__path__ if self._package else [])
        return {one.name.replace("_", "-"): f"{self._package}.{one.name}" for one in found}

    @cached_property
    def _entry_points(self) -> dict[str, "EntryPoint"]:
        from importlib.metadata import entry_points  # slow to import

        return {one.name: one for one in sorted(entry_points(group=self.group), key=str)}

    def _built_in(self, name: str) -> T | None:
        module = self._modules.get(name)
        return getattr(import_module(module), self._attribute, None) if module else None

    def _installed(self, name: str) -> T | None:
        if not (entry := self._entry_points.get(name)):
            return None
        try:
            found: T = entry.load()
        except Exception as error:
            package = entry.dist.name if entry.dist else entry.module
            raise CalibError(
                f"The {self.noun} {name!r} failed to load: {type(error).__name__}: {error}",
                f"Upgrade or uninstall {package}.",
            ) from error
        return found
