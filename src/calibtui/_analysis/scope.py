"""Loads a frame of a scope."""

from calibtui._forecasts.loading import load_frame as load_scope
from calibtui._store.scopes import Scope

__all__ = ["Scope", "load_scope"]
