"""This machine: where the bundled files and the cache are, its cores and its own address."""

import ipaddress
import os
from pathlib import Path


def bundled_folder(name: str) -> Path:
    package = Path(__file__).resolve().parents[1]
    installed = package / "_bundled" / name
    return installed if installed.is_dir() else package.parents[1] / name  # in a checkout


def cache_folder(name: str) -> Path:
    """Return the path of a folder in the cache, without creating it."""
    if named := os.environ.get("CALIBTUI_CACHE"):
        return Path(os.path.expanduser(named)).absolute() / name  # noqa: PTH111
    from platformdirs import user_cache_path

    return user_cache_path("calibtui") / name


def usable_cores() -> int:
    """Count the cores that this process may use, which on a cluster are not all of them."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
