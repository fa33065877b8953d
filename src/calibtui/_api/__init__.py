"""The public Python API, whose names `calibtui` exports."""
