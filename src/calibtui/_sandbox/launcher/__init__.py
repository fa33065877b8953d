"""The process that starts, confines, watches and ends everything run in a sandbox.

It runs in an interpreter of its own, which has the standard library and pytest and has never held
a key. There this package is called `_calibtui_launcher`, so it imports nothing else of ours. For a
built environment it runs on that Python, so it keeps to 3.9.
"""

REPORT_FD = 3
