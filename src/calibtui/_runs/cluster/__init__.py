"""Running episodes on the workers of a Dask cluster, while one coordinator records them."""
