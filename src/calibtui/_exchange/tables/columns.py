"""Finds which column of a table of forecasts holds which field."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from calibtui._core.condition import PHASES
from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.sheet import BadTable, Sheet, listed

Chosen = Mapping[str, str]  # the user's own column for a field; empty for none

# Names before a bar are preferred to those after it. Two of one rank are ambiguous.
_NAMES = {
    "confidence": "confidence conf probability prob stated_confidence verbalized_confidence "
    "verbalised_confidence verbal_confidence confidence_score confidence_level confidence_rating "
    "p_success p_correct p_true prob_correct prob_success predicted_probability y_prob y_proba "
    "likelihood certainty | p forecast y_score",
    "correct": "correct is_correct was_correct correctness outcome success succeeded is_success "
    "passed pass solved resolved y_true | result accuracy acc exact_match em score grade y",
    "participant": "participant forecaster | participant_id model model_name model_id llm agent "
    "person subject_id subj_idx subj | user user_id system",
    "task": "task_id item_id question_id problem_id instance_id doc_id qid | task item sample_id "
    "example_id | id problem",
    "phase": "phase",
    "estimator": "estimator",
    "condition": "condition | cond prompt_variant treatment",
    "domain": "domain | category | topic | subject",
    "task_set": "task_set | dataset benchmark qset question_set",
    "tier": "tier | difficulty",
    "step": "step",
    "solver": "solver",
    "episode": "episode episode_id | attempt repeat repetition epoch",
    "session": "session session_id",
    "question": "question | question_text | prompt",
    "key": "stimulus | correct_answer true_label ground_truth gold | target label",
    "answer": "answer | model_answer | prediction pred predicted y_pred predicted_label choice",
    "reply": "reply | raw_reply raw_response | content | response completion | reasoning",
}
FIELDS = tuple(_NAMES)
REQUIRED = ("confidence", "correct")
# Read only from calibtui's own exports: elsewhere these names may mean anything.
OWN = (
    *("labels", "timing", "asked", "purpose", "variant", "kind", "reason", "title"),
    *("constrained", "reasoned", "endpoint", "imported_from", "role", "reasked", "restated"),
)
_CONVENTIONS = (
    # The Confidence Database, whose Task is a kind of trial.
    (("stimulus", "response"), {"answer": "response", "task_set": "task", "practice": "training"}),
    # lm-evaluation-harness, which grades each reply once for each way of reading it.
    (("doc_id", "filter"), {"condition": "filter", "question": "doc.question"}),
    (("y_true", "y_pred", "confidence"), {"key": "y_true"}),
)
_ID = re.compile(r"'?[0-9a-fA-F]{8,24}")  # whole, or its start as the history prints it
_MUST_BE_UNAMBIGUOUS = (*REQUIRED, "participant", "task")
_SYNONYMS = {"model": "participant", "probability": "confidence", "outcome": "correct"}
_UNIT = re.compile(r"[(\[].*[)\]]|%|[ _](?:pct|percent(?:age)?|0[ _-](?:to[ _])?1(?:00)?)$")


class NoForecasts(BadTable):
    """It has no column of confidences, so may never have been meant for us."""

    why = "it has no column of confidences"


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    """Reduce `Question ID`, `questionId` and `question_id` to one name, less any unit."""
    return re.sub(r"[\W_]+", "", _UNIT.sub("", name[:100].casefold()))


_RANKS = {
    field: {
        _plain(name): rank for rank, part in enumerate(names.split("|")) for name in part.split()
    }
    for field, names in _NAMES.items()
}
_OF_PHASE = {
    joined: phase
    for phase in PHASES
    for word in ("confidence", "conf", "probability", "prob", "p", "")
    for joined in (f"{phase}{word}", f"{word}{phase}")
}


def parse_choices(pairs: Sequence[str]) -> dict[str, str]:
    """Parse the values of `--column FIELD=NAME`."""
    chosen: dict[str, str] = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        field = field.strip().lower().replace("-", "_")
        field = _SYNONYMS.get(field, field)
        if not equals:
            raise InputError(f"--column {pair} is not FIELD=NAME", "Write it as in task=item_id.")
        if field not in FIELDS:
            raise InputError(
                f"--column does not know the field '{field}'",
                f"{did_you_mean(field, FIELDS)}Choose from {', '.join(FIELDS)}.",
            )
        if chosen.setdefault(field, name.strip()) != name.strip():
            raise InputError(f"--column gives {field} two columns", "Keep one.")
    return chosen


def likeness(cells: Sequence[str], chosen: Chosen, only: str = "") -> int:
    """Count the fields that these cells would name as a header. Required ones count double."""
    names = {_plain(cell) for cell in cells} | {_plain(cell.rpartition(".")[2]) for cell in cells}

    def is_named(field: str) -> bool:
        if chosen.get(field):
            return _plain(chosen[field]) in names
        by_phase = field == "confidence" and not names.isdisjoint(_OF_PHASE)
        return by_phase or not names.isdisjoint(_RANKS[field])

    return sum(1 + (field in REQUIRED) for field in ([only] if only else FIELDS) if is_named(field))


def is_name_of(field: str, name: str) -> bool:
    return _plain(name) in _RANKS[field]


def is_own(header: Sequence[str]) -> bool:
    return {"labels", "timing", "asked", "episode"} <= set(header)


def find_columns(sheet: Sheet, chosen: Chosen, notes: list[str]) -> dict[str, int]:
    """Find each field's column. With a confidence for each phase, the phases are fields too."""
    found = {field: _named(sheet, field, name) for field, name in chosen.items() if name}
    if is_own(sheet.header):
        found |= {name: sheet.header.index(name) for name in OWN if name in sheet.header}
        if "correct" not in chosen and "outcome" in sheet.header:  # it tells errors too
            found["correct"] = sheet.header.index("outcome")
    for field, place in _by_convention(sheet.header).items():
        if field not in chosen and place not in found.values():
            found[field] = place
    for field in FIELDS:
        if (
            field not in chosen.keys() | found.keys()
            and (at := _guess(sheet, field, found)) is not None
        ):
            found[field] = at
    _as_scores(sheet, found, chosen)
    if "confidence" not in found and "phase" not in found:
        for at, name in enumerate(sheet.header):
            phase = _OF_PHASE.get(_plain(name))
            if phase and found.setdefault(phase, at) != at:
                raise _ambiguous(sheet, "confidence", [found[phase], at])
    by_phase = not found.keys().isdisjoint(PHASES)
    # Beside a label, a column of probabilities may be those of one class, not of being right.
    of_answer = "key" in chosen or any("conf" in _plain(sheet.header[at]) for at in found.values())
    keyed = of_answer and {"key", "answer"} <= found.keys()
    by_id = names_episodes(sheet, found)  # whose outcomes are stored already
    if keyed and "correct" not in found and "answer" not in chosen:
        answers = [at for at, name in enumerate(sheet.header) if is_name_of("answer", name)]
        if len(answers) > 1:  # one of them may be the key again
            raise _ambiguous(sheet, "answer", answers)
    for field in REQUIRED:
        if field not in found and not (by_phase if field == "confidence" else keyed or by_id):
            what = "the confidence" if field == "confidence" else "whether each attempt succeeded"
            raise (NoForecasts if field == "confidence" else BadTable)(
                f"{sheet.path}: no column is known to hold {what} (it has {_listed(sheet)})",
                f"Name one with --column {field}=NAME, or add one.",
            )
    others = [
        name
        for at, name in enumerate(sheet.header)
        if at not in found.values() and re.search("confidence|probab", _plain(name))
    ]
    if others and "confidence" not in chosen:
        notes.append(f"Not read: {listed(others)}. To use one, pass --column confidence=NAME.")
    return found


def names_episodes(sheet: Sheet, found: Mapping[str, int]) -> bool:
    """Whether every row names what could be one of our episodes."""
    names = sheet.column(found["episode"]) if "episode" in found else []
    return bool(names) and all(map(_ID.fullmatch, names)) and not "".join(names).isdigit()


def _as_scores(sheet: Sheet, found: dict[str, int], chosen: Chosen) -> None:
    """In a table of scores for stored episodes, `id` is the episode and `score` no outcome."""
    moved = dict(found)
    for field, was, name in (("episode", "task", "id"), ("confidence", "correct", "score")):
        guessed = was in found and chosen.keys().isdisjoint({field, was})
        if guessed and field not in found and _plain(sheet.header[found[was]]) == name:
            moved[field] = moved.pop(was)
    if "correct" not in moved and names_episodes(sheet, moved):
        found.clear()
        found.update(moved)


def _by_convention(header: Sequence[str]) -> dict[str, int]:
    """Find columns whose names have a meaning only in a well-known layout."""
    place = {_plain(name): at for at, name in enumerate(header)}
    found: dict[str, int] = {}
    for signs, meanings in _CONVENTIONS:
        if place.keys() >= set(map(_plain, signs)):
            found |= {
                field: place[_plain(name)]
                for field, name in meanings.items()
                if _plain(name) in place
            }
    return found


def _guess(sheet: Sheet, field: str, taken: Mapping[str, int]) -> int | None:
    ranks: dict[int, list[int]] = {}
    for at, name in enumerate(sheet.header):
        rank = _RANKS[field].get(_plain(name))
        nested = "." in name and not name.startswith("doc.")  # which is the task, not its result
        if rank is None and nested and field in (*REQUIRED, "participant"):
            rank = _RANKS[field].get(_plain(name.rpartition(".")[2]))
        if rank is not None and at not in taken.values():
            ranks.setdefault(rank, []).append(at)
    if not ranks:
        return None
    first, *rest = ranks[min(ranks)]
    if field in _MUST_BE_UNAMBIGUOUS and any(
        sheet.column(at) != sheet.column(first) for at in rest
    ):
        raise _ambiguous(sheet, field, [first, *rest])
    return first


def _ambiguous(sheet: Sheet, field: str, places: Sequence[int]) -> InputError:
    names = [sheet.header[at] for at in places]
    hint = f"Choose with --column {field}=NAME." if len(set(names)) > 1 else "Rename one."
    return BadTable(f"{sheet.path}: {field} could be the column {listed(names, ' or ')}", hint)


def _named(sheet: Sheet, field: str, name: str) -> int:
    places = [at for at, has in enumerate(sheet.header) if has == name] or [
        at for at, has in enumerate(sheet.header) if _plain(has) == _plain(name)
    ]
    if not places:
        raise BadTable(
            f"{sheet.path}: there is no column '{name}' (it has {_listed(sheet)})",
            f"{did_you_mean(name, sheet.header)}Fix --column {field}=NAME.",
        )
    if len(places) > 1:
        raise _ambiguous(sheet, field, places)
    return places[0]


def _listed(sheet: Sheet) -> str:
    return listed(filter(None, sheet.header)) or "no column names"
