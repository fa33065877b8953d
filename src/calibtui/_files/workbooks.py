"""Reads the table in an Excel workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from calibtui._core.errors import CalibError, InputError
from calibtui._files.sheet import HEADER_WITHIN, HeaderSpec, Line, Sheet, as_text, under_header
from calibtui._files.text import MAX_DATASET_BYTES, read_bytes

_MAX_UNPACKED_MEGABYTES = 200
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format, where % is only a sign
_UNCALCULATED = re.compile(rb"</f>\s*(?:<v\s*/>|<v></v>)?\s*</c>")
_TEXT_FORMULA = re.compile(rb'<c [^>]*t="str"[^>]*>\s*<f')


def is_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "xl/workbook.xml" in archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return False


def read_workbook(path: Path, spec: HeaderSpec, only: str = "") -> Sheet:
    import openpyxl  # type: ignore[import-untyped]  # slow to import

    data = io.BytesIO(read_bytes(path, MAX_DATASET_BYTES))
    try:
        notes = _inspect(data, path)
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it drops
            pages = openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets
            page = _worksheet(pages, path, spec, only)
            sheet = under_header(path, "xlsx", _rows(page), spec, "row")
    except CalibError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise InputError(
            f"{path}: the workbook is damaged ({type(error).__name__})",
            "Save it again, as .xlsx or CSV.",
        ) from None
    if len(pages) > 1:
        notes.append(f"Only the sheet '{page.title}' was read.")
    return sheet._replace(notes=tuple(notes))


def _inspect(data: io.BytesIO, path: Path) -> list[str]:
    with zipfile.ZipFile(data) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_MEGABYTES * 10**6:
            raise InputError(
                f"{path}: larger, unpacked, than the limit of {_MAX_UNPACKED_MEGABYTES} MB",
                "Save it as CSV, or split it.",
            )
        for name in archive.namelist():
            xml = archive.read(name) if name.startswith("xl/worksheets/") else b""
            if len(_UNCALCULATED.findall(xml)) > len(_TEXT_FORMULA.findall(xml)):
                return ["Formulas that were never calculated read as empty. Save it from Excel."]
    return []


def _worksheet(pages: list[Any], path: Path, spec: HeaderSpec, only: str) -> Any:
    def holds_it(page: Any) -> bool:
        return any(spec.is_header(cells) for _, cells in islice(_rows(page), HEADER_WITHIN))

    if only:
        found = [page for page in pages if page.title.casefold() == only.casefold()]
    else:
        found = [page for page in pages if holds_it(page)] or pages[:1]
    if len(found) != 1:
        cause = f"it has no sheet '{only}'" if only else f"several sheets hold {spec.contents}"
        titles = ", ".join(page.title for page in found or pages)
        raise InputError(f"{path}: {cause}", f"Choose from {titles} with {spec.sheet_option}.")
    return found[0]


def _rows(page: Any) -> Iterator[Line]:
    page.reset_dimensions()  # some programs state them wrongly, which would hide rows
    for number, cells in enumerate(page.iter_rows(), 1):
        if number > 2**20:
            raise ValueError("more rows than a sheet can have")
        if any(texts := [_text(cell) for cell in cells]):
            yield number, texts


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return as_text(value)
    number = f"{value:.15g}" if isinstance(value, float) else str(value)  # as Excel shows it
    if "%" in _LITERAL.sub("", cell.number_format or ""):
        return f"{Decimal(number).scaleb(2):f}%"
    return number
