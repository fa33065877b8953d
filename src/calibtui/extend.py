"""The names that a plug-in needs. docs/development/extending.md has an example of each kind.

| To add      | Entry-point group      | Its value                                            |
|-------------|------------------------|------------------------------------------------------|
| Estimator   | calibtui.estimators    | A function, a FunctionEstimator or QuestionEstimator |
| Agent       | calibtui.solvers       | A Solver                                             |
| Participant | calibtui.participants  | A ParticipantKind                                    |
| Provider    | calibtui.providers     | A Preset                                             |
| Task format | calibtui.task_formats  | A TaskFormat                                         |
"""

from calibtui._core.errors import InputError
from calibtui._core.events import Acted, Exchange, Told, ToolRan
from calibtui._core.grades import ToolOutput
from calibtui._core.messages import Fragment, Message, Reply, Request, ToolCall, Usage
from calibtui._core.visibility import EstimatorView, View
from calibtui._episodes.solvers.base import AttemptOver, Solver, SolverContext, Submission
from calibtui._estimators.base import QuestionEstimator
from calibtui._estimators.plugin import FunctionEstimator
from calibtui._participants.base import (
    Answer,
    Decision,
    Participant,
    ParticipantContext,
    ParticipantKind,
    Question,
)
from calibtui._providers.base import ModelClient, ProviderError
from calibtui._providers.catalog import Preset
from calibtui._providers.endpoint import Endpoint
from calibtui._tasks.formats.base import TaskFile, TaskFormat
from calibtui._tasks.task import Task

__all__ = [  # noqa: RUF022
    # Estimators
    "EstimatorView", "FunctionEstimator", "QuestionEstimator",
    # Agents
    "AttemptOver", "Solver", "SolverContext", "Submission",
    # Participants
    "Answer", "Decision", "Participant", "ParticipantContext", "ParticipantKind", "Question",
    "View",
    # Providers
    "Endpoint", "ModelClient", "Preset", "ProviderError",
    # Task formats
    "Task", "TaskFile", "TaskFormat",
    # Conversations and their events
    "Acted", "Exchange", "Fragment", "Message", "Reply", "Request", "Told", "ToolCall",
    "ToolOutput", "ToolRan", "Usage",
    # Bad input, with its cause and remedy
    "InputError",
]  # fmt: skip
