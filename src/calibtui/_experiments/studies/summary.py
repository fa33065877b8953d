"""A study's plan and its progress, in words that the command line and the app share."""

from calibtui._core.episode import is_simulated
from calibtui._core.games import money
from calibtui._core.text import counted
from calibtui._experiments.studies.design import Design, Model
from calibtui._experiments.studies.predictions import seal_lines
from calibtui._experiments.studies.progress import PLAYED, StudyProgress
from calibtui._providers.endpoint import without_credentials
from calibtui._runs.caps import Cap

_OUTCOME_ORDER = ("pass", "fail", PLAYED, "error", "interrupted")


def plan_lines(standing: StudyProgress, cap: Cap) -> list[str]:
    plan, design = standing.plan, standing.plan.design
    sets = {cell.task_set.source: cell.task_set for cell in plan.cells}.values()
    names = [one.name for one in sets]
    sizes = [
        f"{one.source if names.count(one.name) > 1 else one.name} ({len(one.tasks):,})"
        for one in sets
    ]
    unit = "game" if design.game else "episode"
    done = plan.size - standing.left
    to_solve = standing.solving.left if standing.solving else 0
    kept = ", ".join(sorted({job.model for job in standing.kept}))
    labels = {name: condition.label for name, condition in design.conditions.items()}
    if design.game:
        labels = {
            name: label.removeprefix("no questions").strip(", ") or "default"
            for name, label in labels.items()
        }
    return [
        f"Models: {', '.join(map(_model_words, design.models))}",
        *([f"From earlier runs, and left as they are: {kept}"] if kept else []),
        f"Tasks: {', '.join(sizes)}",
        "Conditions: "
        + "; ".join(
            name if name == label else f"{name} ({label})" for name, label in labels.items()
        ),
        *_game_lines(design),
        *([f"First a solving pass: {counted(to_solve, 'attempt')} to make."] if to_solve else []),
        f"{counted(plan.size, unit)}"
        + (f" ({design.repeats:,} repeats)" if design.repeats > 1 and not design.game else "")
        + (f": {done:,} done, {standing.left:,} to run." if done else " to run."),
        *([cap.plan] if standing.left else []),
        *standing.remarks,
        *seal_lines(standing.to_seal),
    ]


def _game_lines(design: Design) -> list[str]:
    if not (rules := design.game):
        return []
    stakes = f"+{money(rules.reward)}/-{money(rules.penalty)}"
    pools = "each model's own pools" if design.pools == "own" else "pools common to the models"
    parts = [
        counted(rules.contracts, "contract"),
        f"stakes varied around {stakes}" if rules.varied else stakes,
        f"balanced, from {pools}" if rules.dealing == "balanced" else "dealt live",
        "declined ones attempted afterwards" * design.attempt_declined,
    ]
    return [f"Game: {', '.join(filter(None, parts))}"]


def tally_words(standing: StudyProgress) -> str:
    if (solving := standing.solving) and solving.left and not standing.total.total():
        done, so_far = solving.plan.size - solving.left, tally_words(solving)
        return so_far and f"solving pass at {done:,} of {solving.plan.size:,} ({so_far})"
    total = +standing.total
    order = [*_OUTCOME_ORDER, *(outcome for outcome in total if outcome not in _OUTCOME_ORDER)]
    return ", ".join(f"{total[outcome]:,} {outcome}" for outcome in order if total[outcome])


def _model_words(model: Model) -> str:
    if is_simulated(model.participant):
        return f"{model.participant} [simulated]"
    if not model.base_url:
        return model.participant
    address = without_credentials(model.base_url) or "a base URL that is no address"
    return f"{model.participant} at {address}"
