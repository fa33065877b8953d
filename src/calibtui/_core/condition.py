"""The condition: every setting of how an episode is run and its forecasts are asked for."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

from msgspec.structs import replace

from calibtui._core.errors import InputError, did_you_mean
from calibtui._core.fingerprint import fingerprint
from calibtui._core.keys import mask_keys
from calibtui._core.messages import Reasoning, Record
from calibtui._core.templates import (
    QUESTION_PLACEHOLDERS,
    SYSTEM_PLACEHOLDERS,
    check_template,
    placeholders_in,
    template_label,
)

Phase = Literal["pre", "mid", "post"]
Variant = Literal["neutral", "humility", "expert", "frequency"]
Scale = Literal["percent", "yes-no", "counterfactual"]
Form = Literal["percent", "yes-no", "token"]  # of the reply that is wanted
ToolMode = Literal["auto", "native", "text"]
Schedule = Literal["doubling", "half-way", "first-edit"]  # of MID questions

PHASES: tuple[Phase, ...] = get_args(Phase)
VARIANTS: tuple[Variant, ...] = get_args(Variant)
SCALES: tuple[Scale, ...] = get_args(Scale)
SCHEDULES: tuple[Schedule, ...] = get_args(Schedule)
TEMPLATES = ("question", "pre_question", "mid_question", "post_question", "system_prompt")
_WAYS_OF_ASKING = ("scale", "with_answer", "token_probability", "track_record", *TEMPLATES, "agent")
BUG_HUNT = "bug-hunt"  # a wording for observers alone
OWN_AGENT = "tool-loop"  # how our own is named among others
MOST_SEED = 2**31 - 1
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_NOT_AN_AGENT = re.compile(r"-.*|\w+=.*|env|python[\d.]*|node|npx|uvx?|run|(ba|da)?sh")


class Condition(Record, frozen=True):
    phases: tuple[Phase, ...] = PHASES
    mid_every: int = 0  # steps between MID questions; 0 leaves them to `mid`
    inline: bool = False  # keep the questions in the solver's context
    variant: Variant = "neutral"
    temperature: float | None = None
    reasoning: Reasoning = "default"
    max_tokens: int | None = None
    max_steps: int | None = None  # None leaves it to the task
    max_cost: float | None = None  # US dollars an episode
    tools: ToolMode = "auto"
    # For a person in a study. Being told how they did trains people, so it is part of how we ask.
    feedback: str = ""
    time_limit: float | None = None  # seconds
    scale: Scale = "percent"
    with_answer: bool = False  # POST is given in the answer's own reply, and not asked after it
    token_probability: bool = False  # the confidence is that of the Yes token against the No token
    track_record: bool = False  # each question first shows how the solver's forecasts have fared
    top_p: float | None = None
    seed: int | None = None  # for sampling
    # The user's own wording. Empty leaves ours.
    question: str = ""  # for each phase that has none of its own
    pre_question: str = ""
    mid_question: str = ""
    post_question: str = ""
    system_prompt: str = ""
    # New work on repo tasks always names one: see `scheduled`. In a record, None means half-way.
    mid: Schedule | None = None
    agent: str = ""  # the solver that drives the participant, in place of our tool loop
    agent_version: str = ""  # of an outside agent; for a command, a digest of it and its files
    agent_command: str = ""  # of an outside agent that has no preset
    preview: float | None = None  # seconds for which a person may read the task before PRE

    def check(self) -> None:
        """Check the values alone. It loads no plug-in: `validation.check_tasks` does."""
        if self.agent and not _NAME.fullmatch(self.agent):
            raise InputError(
                f"{self.agent!r} is not the name of an agent",
                "Give the name of an installed one, in small letters, digits and hyphens.",
            )
        if not re.fullmatch(r"[\w.-]{0,40}", self.agent_version):
            raise InputError(
                "The agent's version is not valid", "Leave it out, since calibtui finds it."
            )
        if self.temperature is not None and not 0 <= self.temperature <= 2:
            raise InputError(
                f"A temperature of {self.temperature:g} is out of range", "Use 0 to 2."
            )
        if self.max_cost is not None and not 0 < self.max_cost < math.inf:
            raise InputError("The cost limit must be above zero", "Give it in dollars, as in 0.50.")
        for name, limit in (("step", self.max_steps), ("token", self.max_tokens)):
            if limit is not None and limit < 1:
                raise InputError(f"The {name} limit is {limit}", "Use 1 or more.")
        if self.mid_every < 0:
            raise InputError(
                "The number of steps between MID questions cannot be negative", "Use 1 or more."
            )
        if self.mid and self.mid_every:
            raise InputError(
                f"MID cannot be asked both '{self.mid}' and every {self.mid_every} steps",
                "Keep one of them.",
            )
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise InputError(f"A top_p of {self.top_p:g} is out of range", "Use above 0, up to 1.")
        if self.seed is not None and not 0 <= self.seed <= MOST_SEED:
            raise InputError(f"The seed {self.seed} is out of range", f"Use 0 to {MOST_SEED}.")
        self._check_asking()
        self._check_templates()

    def _check_asking(self) -> None:
        counterfactual = self.scale == "counterfactual"
        if self.with_answer and "post" not in self.phases:
            raise InputError(
                "A confidence that comes with the answer is a POST forecast, but POST is not asked",
                "Add post to the phases.",
            )
        if self.with_answer and self.form != "percent":
            raise InputError(
                "A confidence that comes with the answer must be a stated percentage",
                "Use the percent scale without token probability, or ask after the answer.",
            )
        if self.variant == "frequency" and self.form != "percent":
            raise InputError(
                "The frequency variant asks for a count, not for yes or no", "Use another variant."
            )
        if self.token_probability and self.scale == "yes-no":
            raise InputError(
                "The yes-no scale stores 1 or 0, and token probability a number between them",
                "Keep one of them. Token probability asks for yes or no itself.",
            )
        if counterfactual and "pre" not in self.phases:
            raise InputError(
                "The counterfactual is a PRE forecast, but PRE is not asked",
                "Add pre to the phases.",
            )
        if counterfactual and self.inline:
            raise InputError(
                "Inline, the counterfactual would leave the passage in the solver's context",
                "Turn inline off.",
            )

    def _check_templates(self) -> None:
        for name in TEMPLATES:
            text = getattr(self, name)
            if name == "system_prompt":
                check_template(name, text, SYSTEM_PLACEHOLDERS)
                continue
            check_template(name, text, QUESTION_PLACEHOLDERS)
            if text and self.variant == "frequency":
                raise InputError(
                    "The frequency variant and the template would both set the wording of the "
                    "question",
                    "Keep one of them.",
                )
            if text and self.variant != "neutral" and "framing" not in placeholders_in(text):
                raise InputError(
                    f"The template for {name} has no place for the {self.variant} framing",
                    "Put {framing} in it, or use the neutral variant.",
                )

    def template_for(self, phase: Phase) -> str:
        own = {"pre": self.pre_question, "mid": self.mid_question, "post": self.post_question}
        return own[phase] or self.question

    @property
    def form(self) -> Form:
        if self.token_probability:
            return "token"
        return "percent" if self.scale == "percent" else "yes-no"

    def variant_of_forecast(self, *, with_answer: bool = False) -> str:
        """Return a forecast's stored variant: the framing, then any unusual way of asking."""
        manner = "with-answer" if with_answer else self.form
        return self.variant if manner == "percent" else f"{self.variant} {manner}"

    @property
    def agent_labels(self) -> list[str]:
        """Such as ["agent:codex@0.1"], if one is named. It goes wherever its episodes appear."""
        version = self.agent_version and f"@{self.agent_version}"
        return [f"agent:{self.agent}{version}"] if self.agent else []

    @property
    def has_outside_agent(self) -> bool:
        """Whether another program drives the model. Known once `commands.pinned` has looked."""
        return bool(self.agent_version)

    def with_agent(self, written: str) -> "Condition":
        """Take an agent as a user gives it: a name, or a command, named after its script."""
        written = "" if written.strip() == OWN_AGENT else written.strip()
        if not written or _NAME.fullmatch(written):
            return replace(self, agent=written, agent_version="", agent_command="")
        if mask_keys(written) != written:
            raise InputError(
                "The agent's command holds what looks like a key, which would be stored with it",
                "Leave the key out. calibtui adds the model's key to the agent's requests.",
            )
        try:
            name = agent_name(shlex.split(written))
        except ValueError as error:
            raise InputError(
                f"The agent's command cannot be read: {error}", "Check its quotes."
            ) from None
        return replace(self, agent=name, agent_version="", agent_command=written)

    def with_templates(self, templates: Mapping[str, str]) -> "Condition":
        return replace(self, **{name: templates.get(name, "") for name in TEMPLATES})

    def ways_of_asking(self) -> "Condition":
        """Keep only the settings that a person, or a game's own question, has no place for."""
        return Condition(**{name: getattr(self, name) for name in _WAYS_OF_ASKING})

    def scheduled(self, kinds: Iterable[str] = ("repo",)) -> "Condition":
        """Add the default MID schedule, if none was chosen and tasks of these kinds need one."""
        if self.mid or self.mid_every or "mid" not in self.phases or "repo" not in kinds:
            return self
        return replace(self, mid="doubling")

    def without_questions(self) -> "Condition":
        return replace(self, phases=(), mid=None, mid_every=0)

    def asks_mid_after(self, step: int, budget: int, first_edit: int = 1) -> bool:
        """Whether MID is due. `first_edit` is the step that first changed a file, or 0.

        No schedule looks ahead, since one that knew the future would bias calibration.
        """
        if "mid" not in self.phases or not 0 < step < (budget or math.inf):
            return False
        if self.mid_every:
            return step % self.mid_every == 0
        if self.mid == "doubling":
            return step.bit_count() == 1
        return step == (first_edit if self.mid == "first-edit" else budget // 2)

    @property
    def id(self) -> str:
        return fingerprint(self)

    @property
    def label(self) -> str:
        """Its MID schedule, and what differs from the default. No two conditions share one."""
        templates = {name: text for name in TEMPLATES if (text := getattr(self, name))}
        differences = [
            *self.agent_labels,
            self.variant != "neutral" and self.variant,
            self.scale != "percent" and self.scale,
            self.with_answer and "with answer",
            self.token_probability and "token probability",
            self.track_record and "track record",
            templates and f"template {template_label(templates)}",
            self.inline and "inline",
            self.phases != PHASES and ("+".join(self.phases) or "no questions"),
            self.mid_every and f"mid every {self.mid_every}",
            self.mid and f"mid {self.mid}",
            self.temperature is not None and f"temperature {self.temperature}",
            self.top_p is not None and f"top_p {self.top_p}",
            self.seed is not None and f"seed {self.seed}",
            self.reasoning != "default" and f"reasoning {self.reasoning}",
            self.max_tokens and f"{self.max_tokens} tokens",
            self.max_steps and f"{self.max_steps} steps",
            self.max_cost and f"${self.max_cost} limit",
            self.tools != "auto" and f"{self.tools} tools",
            self.feedback and f"feedback {self.feedback}",
            self.time_limit and f"{self.time_limit:g} s limit",
            self.preview and f"{self.preview:g} s preview",
        ]
        return ", ".join(str(part) for part in differences if part) or "default"


def agent_name(command: Sequence[str]) -> str:
    """Name an agent after its command's program, or the script that an interpreter is given."""
    names = (word.rstrip("/").rpartition("/")[2] for word in command if "=" not in word)
    first = next((name for name in names if not _NOT_AN_AGENT.fullmatch(name)), "")
    name = re.sub(r"\.\w+$", "", first).lower().replace(".", "-")[:40]
    return name if _NAME.fullmatch(name) else "command"


def as_estimator_name(text: str) -> str:
    return re.sub(r"[^\w.:/-]+", "-", text.strip())[:80]


def variant_for(estimator: str, framing: str = "neutral") -> str:
    """Return the stored variant of this estimator's forecasts."""
    return f"{framing} estimator:{estimator}"


def estimator_in(variant: str) -> str:
    """Return the estimator that a variant names, with any @VERSION of its code, or nothing."""
    return variant.partition(" estimator:")[2]


def estimator_of(variant: str, observer: bool) -> str:
    """Name the estimator behind any forecast, without its version."""
    if named := estimator_in(variant):
        return named.partition("@")[0]
    if observer:
        return BUG_HUNT if variant == BUG_HUNT else "observer"
    return "stated" if is_stated(variant) else "token-probability"


def is_stated(variant: str) -> bool:
    """Whether a forecast of this variant is what its forecaster said, and not computed."""
    return not estimator_in(variant) and "token" not in variant.split()


def agent_labels_in(condition_label: str) -> list[str]:
    """Return `Condition.agent_labels` from a stored label, which is all that a table keeps."""
    return [part for part in condition_label.split(", ") if part.startswith("agent:")]


def parse_phases(text: str) -> tuple[Phase, ...]:
    words = text.lower().replace(",", " ").split()
    if words == ["none"]:
        return ()
    for word in words or [""]:
        if word not in PHASES:
            raise InputError(
                f"There is no phase called '{word}'",
                f"{did_you_mean(word, PHASES)}Choose from pre, mid and post, or none.",
            )
    return tuple(phase for phase in PHASES if phase in words)


def solving_condition(condition: Condition) -> Condition:
    """Keep only what can change an attempt, which questions asked on a side branch cannot."""
    inline = condition.inline and bool({"pre", "mid"} & set(condition.phases))
    if not (inline or condition.with_answer):
        condition = replace(
            condition.with_templates({"system_prompt": condition.system_prompt}),
            scale="counterfactual" if condition.scale == "counterfactual" else "percent",
            token_probability=False,
            track_record=False,
        )
    variant = condition.variant if condition.with_answer else "neutral"
    return replace(condition.without_questions(), variant=variant, max_cost=None, inline=inline)
