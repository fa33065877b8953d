"""Statistics on arrays, with numpy and SciPy. It imports nothing else from calibtui."""
