"""Finds the kind of participant that a name belongs to."""

import re

from calibtui._core.episode import SIMULATED_PREFIX, is_human, is_simulated
from calibtui._core.errors import InputError
from calibtui._core.registry import Registry
from calibtui._participants.base import ParticipantKind
from calibtui._participants.simulated import traits
from calibtui._providers.catalog import PRESETS

PARTICIPANTS = Registry[ParticipantKind](
    "kind of participant", "calibtui._participants", "KIND", "calibtui.participants"
)


def kind_of(name: str) -> ParticipantKind:
    """Return the kind that a name's prefix selects. A provider's or an unknown one is a model.

    A simulated kind is reached only under sim/, and no other kind is. So the stored name says
    that an episode is simulated, also on a machine that lacks the plug-in.
    """
    if is_simulated(name):
        word = re.split(r"[/,:]", name.removeprefix(SIMULATED_PREFIX))[0]
        ours = word in traits.PRESETS or "=" in word
        kind = None if ours else PARTICIPANTS.find(word)
        return kind if kind and kind.simulated else PARTICIPANTS.get("simulated")
    if is_human(name):
        return PARTICIPANTS.get("human")
    prefix, slash, _ = name.partition("/")
    kind = None if prefix in PRESETS else PARTICIPANTS.find(prefix)
    if kind and kind.simulated:
        raise InputError(f"{name} is a simulation", f"Name it {SIMULATED_PREFIX}{name}.")
    return kind if kind and slash else PARTICIPANTS.get("model")
