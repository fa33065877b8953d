"""The formats that tasks are read from. Each module here that defines `FORMAT` is one."""
