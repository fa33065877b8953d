"""Adding a prediction to a study's file, which is what its author publishes."""

import tomllib
from dataclasses import replace
from pathlib import Path

import tomli_w

from calibtui._core.errors import InputError
from calibtui._experiments.studies.design import Filed
from calibtui._experiments.studies.layout import StudyLayout
from calibtui._experiments.studies.predictions import keys_of, unsealed
from calibtui._files.fields import MAX_TOML_BYTES
from calibtui._files.text import read_bytes, read_text, without_fence
from calibtui._files.writing import write_whole
from calibtui._store.predictions import Prediction
from calibtui._store.store import Store


async def check_prediction(
    store: Store, plan: StudyLayout, study: str, prediction: Prediction
) -> None:
    """Refuses what the file would be refused for, before the file is touched."""
    filed = (*plan.design.predictions, Filed(prediction, (), model_is_filed=False))
    design = replace(plan.design, predictions=filed, place=lambda *keys: "")
    await unsealed(store, replace(plan, design=design), study)


def add_prediction(path: Path, prediction: Prediction, *, on_original: bool) -> None:
    """At the end, so that the rest stays as it was written."""
    text = without_fence(read_text(path, MAX_TOML_BYTES))
    try:
        before = tomllib.loads(text)
        # Predictions under [original] would displace any that it takes from the top.
        own = "predictions" in before.get("original", {}) or "predictions" not in before
        table = "original.predictions" if on_original and own else "predictions"
        text = f"{text.rstrip()}\n\n[[{table}]]\n{tomli_w.dumps(keys_of(prediction))}"
        tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise InputError(
            f"A prediction cannot be added to {path} as it is written",
            "Begin each of its predictions with a line [[predictions]].",
        ) from None
    if b"\r\n" in read_bytes(path, MAX_TOML_BYTES):
        text = text.replace("\n", "\r\n")
    try:
        write_whole(path, text.encode())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}", "Work on a copy.") from None
