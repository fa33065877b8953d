from support.episodes import bench  # noqa: F401
