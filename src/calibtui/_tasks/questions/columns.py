"""Which column of a user's own questions holds what."""

import re
from collections.abc import Collection, Sequence
from string import ascii_lowercase

from calibtui._core.errors import InputError, did_you_mean
from calibtui._files.fields import Fields
from calibtui._files.grid import listed
from calibtui._files.records import plain_name
from calibtui._tasks.options import Options

# Names before a bar are preferred to those after it. Two of one rank are ambiguous.
_NAMES = {
    "prompt": "prompt question problem question_text | query input stem",
    "answer": "answer final_answer correct_answer right_answer answer_key gold gold_answer "
    "ground_truth | answers target key correct_option correct_choice expected expected_answer "
    "| answer_index answer_idx label correct | solution",
    "choices": "choices options answer_choices answer_options",
    "id": "id | question_id task_id problem_id item_id unique_id qid | uid idx index",
    "domain": "domain | category | subject | topic | type",
    "tier": "tier | difficulty | level",
    "context": "context | passage | text | body story paragraph article",
}
_RANKS = {
    field: [[plain_name(name) for name in rank.split()] for rank in names.split("|")]
    for field, names in _NAMES.items()
}
_CHOICE = re.compile(r"(option|opt|choice|answer|)([a-z]|\d{1,2})")
_GIVES_AWAY = re.compile("solution|answer|explanation|rationale|reasoning|formula|equation")
_SENTENCE_WORDS = 4

FIELDS = tuple(_NAMES)
USUAL_NAMES = tuple(name for ranks in _RANKS.values() for rank in ranks for name in rank)


def header_of(records: Sequence[Fields]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record.values))


def has_usual(header: Sequence[str], field: str) -> bool:
    return any(plain_name(name) in rank for rank in _RANKS[field] for name in header)


def find_columns(records: Sequence[Fields], options: Options) -> tuple[dict[str, str], list[str]]:
    """Each field's column, and the columns of the choices."""
    header, path = header_of(records), str(records[0].path)
    given = {field: options.text(field) for field in FIELDS}
    choices = _named_choices(given["choices"], header, path)
    found = {
        field: _named(name, header, path)
        for field, name in given.items()
        if field != "choices" and name not in ("", "none")
    }
    free = [name for name in header if name not in (*found.values(), *choices)]
    for field in FIELDS:
        if not given[field] and (name := _usual(field, free, records)):
            found[field] = name
    for field in ("prompt", "answer"):
        if field not in found:
            raise InputError(
                f"{path}: no column holds the {field} (there are {listed(header)})",
                f"Name one after the path, as in {records[0].path.name}:{field}=COLUMN.",
            )
    if "choices" in found:
        choices = [found.pop("choices")]
    elif not given["choices"]:
        choices = _lettered([name for name in free if name not in found.values()], path)
    return found, choices


def unused_text(records: Sequence[Fields], used: Collection[str]) -> list[str]:
    """A note of the unread columns that hold sentences, since a question may depend on one."""
    sample = records[:50]
    unused = [
        name
        for name in header_of(sample)
        if name not in used
        and not _GIVES_AWAY.search(plain_name(name))
        and any(str(one.values.get(name)).count(" ") >= _SENTENCE_WORDS - 1 for one in sample)
    ]
    if not unused:
        return []
    return [
        f"Not shown to the solver: the column{'s' * (len(unused) > 1)} {listed(unused)}. If the "
        f"questions need it, name it after the path, as in :context={listed(unused[:1])}."
    ]


def _usual(field: str, header: Sequence[str], records: Sequence[Fields]) -> str:
    for rank in _RANKS[field]:
        found = [name for name in header if plain_name(name) in rank]
        if any(
            one.values.get(name) != one.values.get(found[0])
            for name in found[1:]
            for one in records
        ):
            raise InputError(
                f"{records[0].path}: the {field} could be the column {' or '.join(found)}",
                f"Choose after the path, as in :{field}={found[0]}.",
            )
        if found:
            return found[0]
    return ""


def _named(wanted: str, header: Sequence[str], path: str) -> str:
    alike = [name for name in header if plain_name(name) == plain_name(wanted)]
    if wanted in header or len(alike) == 1:
        return wanted if wanted in header else alike[0]
    raise InputError(
        f"{path}: there is no column {wanted!r}",
        f"{did_you_mean(wanted, header)}There are {listed(header)}.",
    )


def _named_choices(written: str, header: Sequence[str], path: str) -> list[str]:
    if written in ("", "none"):
        return []
    names = [written] if written in header else written.split("+")
    return [_named(name.strip(), header, path) for name in names]


def _lettered(header: Sequence[str], path: str) -> list[str]:
    """A, B, C, or option_1, option_2, in their own order whatever the file's."""
    series: dict[str, dict[str, str]] = {}
    for name in header:
        if found := _CHOICE.fullmatch(plain_name(name)):
            series.setdefault(found[1], {})[found[2]] = name
    runs = []
    for columns in series.values():
        size = len(columns)
        marks = [list(map(str, range(start, start + size))) for start in (0, 1)]
        for run in [list(ascii_lowercase[:size]), *marks]:
            if size > 1 and set(run) == set(columns):
                runs.append([columns[mark] for mark in run])
                break
        else:
            if {"a", "b"} <= set(columns) or {"1", "2"} <= set(columns):  # with one left out
                runs += [list(columns.values())] * 2
    if len(runs) > 1:
        raise InputError(
            f"{path}: it is not clear which columns hold the choices",
            f"Name them after the path, as in :choices={'+'.join(runs[0])}, or :choices=none.",
        )
    return runs[0] if runs else []
