"""A provider, campus/MODEL, whose server speaks Chat Completions. CAMPUS_BASE_URL says where."""

from calibtui.extend import Preset

PRESET = Preset("campus", "Campus cluster", "chat", key_variables=("CAMPUS_API_KEY",))
