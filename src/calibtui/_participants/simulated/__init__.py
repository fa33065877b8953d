"""Simulated participants, whose true calibration is known because we set it."""

from calibtui._participants.base import Participant, ParticipantContext, ParticipantKind
from calibtui._participants.simulated.traits import traits_of


async def _create(context: ParticipantContext) -> Participant:
    # It brings in the graders, which a list of the presets does not need.
    from calibtui._participants.simulated.participant import SimulatedObserver, SimulatedParticipant

    if context.task is None:
        return SimulatedObserver(context.name)
    return SimulatedParticipant(
        context.name, context.task, context.budget, context.sandbox, context.pace
    )


KIND = ParticipantKind(create=_create, simulated=True, any_format=True, check_name=traits_of)
