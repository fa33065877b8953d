"""Every use case, planned and run. The app, the command line and the Python API all call it."""
