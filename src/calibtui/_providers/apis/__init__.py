"""One module for each HTTP API. Each has a `DIALECT`, and its name is stored with every reply."""
