"""A file of planned heats in, and a CSV file of answers out."""

import re
from collections.abc import Iterable, Sequence
from io import StringIO
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from plant.errors import InputError, TuyereError
from plant.sources.options import ReadOptions
from tasks.plans import parse_plans
from templates.cells import frame_rows, write_csv
from templates.sentences import say
from web.asking import find_unit, holder_of, units_asked
from web.failures import explained
from web.forms import usual_values
from web.gate import MAX_UPLOAD_BYTES
from web.rendering import page

QUESTIONS = {"what-if": "The predicted P", "advise": "The advised charge"}
ENCODINGS = {
    "utf-8-sig": "UTF-8",
    "cp1252": "Western European (cp1252)",
    "cp1250": "Central European (cp1250)",
    "cp1251": "Cyrillic (cp1251)",
    "cp1254": "Turkish (cp1254)",
    "gb18030": "Chinese (gb18030)",
    "cp932": "Japanese (cp932)",
    "cp949": "Korean (cp949)",
    "utf-16": "Unicode text (utf-16)",
}
EXAMPLE_GRADES = 3

router = APIRouter(include_in_schema=False)
_one_file_at_a_time = Lock()


class Choices(BaseModel):
    """The form's fields beside the file."""

    question: Literal["what-if", "advise"] = "what-if"
    encoding: str = "utf-8-sig"
    decimal: Literal["", ".", ","] = ""
    sheet: str = ""


@router.get("/campaign/{name:path}")
def form(request: Request, name: str) -> Response:
    """Returns the empty form."""
    return _form(request, name, Choices())


@router.post("/campaign/{name:path}")
async def upload(request: Request, name: str) -> Response:
    """Returns the answers as a download, or the form again with the reason why there are none."""
    choices = Choices()
    try:
        async with request.form(max_files=1, max_fields=len(Choices.model_fields)) as fields:
            choices = Choices.model_validate(dict(fields))
            if not isinstance(file := fields.get("file"), UploadFile) or not file.filename:
                raise InputError(say("web.no_file"))
            return await run_in_threadpool(_answers, request, name, choices, file)
    except (TuyereError, HTTPException, ValidationError) as error:
        status, reason = explained(error)
        if isinstance(error, InputError):
            # The reader advises options of the command line, which are fields here.
            reason = re.sub(r"--(encoding|decimal|sheet)\b", r"the form's \1 field", str(error))
        return await run_in_threadpool(_form, request, name, choices, status, reason)


@router.get("/example/{name:path}.csv")
def example(request: Request, name: str) -> Response:
    """Returns a campaign to start from: a usual heat of each of the commonest grades."""
    site, unit = find_unit(request, name, "heat")
    desk = holder_of(request).loaded(site, unit)[0].desk
    grades = desk.choices().get("grade", [])[:EXAMPLE_GRADES] or [""]
    heats = [{"grade": grade} | usual_values(desk, grade or None) for grade in grades]
    columns = list(dict.fromkeys(column for heat in heats for column in heat))
    return _download(f"{name}-campaign.csv", columns, ([heat.get(column) for column in columns] for heat in heats))


def _form(request: Request, name: str, typed: Choices, status: int = 200, refusal: str | None = None) -> Response:
    site, unit = find_unit(request, name, "heat")
    return page(
        request,
        "campaign.html",
        status,
        unit=unit,
        siblings=units_asked(site, "heat"),
        feed=holder_of(request).present(site, unit).feed,
        typed=typed,
        refusal=refusal,
        questions=QUESTIONS,
        encodings=ENCODINGS,
        limit_bytes=MAX_UPLOAD_BYTES,
        too_large=say("web.large_file", limit_bytes=MAX_UPLOAD_BYTES),
    )


def _answers(request: Request, name: str, choices: Choices, file: UploadFile) -> Response:
    site, unit = find_unit(request, name, "heat")
    options = ReadOptions(choices.encoding, choices.sheet.strip() or None, decimal=choices.decimal or None)
    # The reader goes by a file's suffix and names it in its messages, so the copy keeps what is safe of the name.
    sent = "".join(filter(str.isprintable, PureWindowsPath(file.filename or "").name))[-60:].lstrip(". ")
    with _one_file_at_a_time, TemporaryDirectory() as folder:
        copy = Path(folder, sent or "campaign.csv")
        copy.write_bytes(file.file.read())
        plans = parse_plans(unit, {}, copy, options)
        answer = holder_of(request).loaded(site, unit)[0].ask(choices.question, plans)
    return _download(f"{copy.stem}-{choices.question}.csv", *frame_rows(answer.rows))


def _download(name: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Response:
    text = StringIO()
    write_csv(text, columns, rows)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    # Excel takes a CSV file for UTF-8 only by its byte-order mark.
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)
