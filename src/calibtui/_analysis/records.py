"""Describes an analysis's filters and options, in words and as JSON, so that it can be repeated."""

from dataclasses import asdict

from calibtui._analysis.panel import Answer, Options, Panel, View
from calibtui._analysis.selection import Selection
from calibtui._core.text import one_line


def filters_in_words(selection: Selection) -> str:
    """Describe the filters, or return "" if there are none."""
    return "; ".join(
        f"{key.replace('_', ' ')} {' or '.join(one_line(one) or 'none' for one in sorted(kept))}"
        for key, kept in selection.filters.items()
        if kept
    )


def answer_record(
    view: View, panel: Panel, answer: Answer, selection: Selection, options: Options
) -> dict[str, object]:
    return {
        "view": view.name,
        "question": view.question,
        "panel": panel.name,
        "title": panel.title,
        "filters": {key: sorted(kept) for key, kept in selection.filters.items() if kept},
        "phase": None if panel.all_phases else selection.phase,
        "include": list(selection.include),
        "options": asdict(options),
        "sentence": answer.sentence,
        "notes": list(answer.notes),
        "table": {
            "headings": list(answer.table.headings),
            "rows": [list(map(str, row.cells)) for row in answer.table.rows],
        },
        "values": dict(answer.values),
    }


def records_in_words(study: str, selection: Selection) -> str:
    parts = [study and f"study {study}", filters_in_words(selection)]
    return "; ".join(filter(None, parts)) or "all"
