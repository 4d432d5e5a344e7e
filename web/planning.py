"""The page that plans a heat or tries a furnace setting. It changes nothing, so its address holds the whole plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, HTTPException, Request, Response

from plant.config import Converter, Furnace
from plant.errors import InputError, TuyereError
from tasks.answers import Answer
from tasks.plans import parse_plans
from templates.sentences import say
from web.asking import find_unit, holder_of, settings_once, turns
from web.failures import explained
from web.forms import plan_form
from web.holding import Loaded, draw
from web.rendering import page, plan_title

TITLES = {"what-if": "What to expect", "advise": "The advised charge"}

router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Reply:
    """The answer to one question, or why there is none."""

    question: str
    title: str
    answer: Answer | None = None
    refusal: str | None = None
    status: int = 200


@router.get("/plan/{name:path}")
def plan(request: Request, name: str) -> Response:
    """Returns the form, and the answers to what it holds."""
    site, unit = find_unit(request, name)
    typed = settings_once(request.query_params.multi_items())
    replies: list[Reply] = []
    with turns[name]:
        loaded, feed = holder_of(request).loaded(site, unit)
        for question in TITLES:
            if typed and question in loaded.desk.questions:
                reply = _reply(loaded, unit, question, typed)
                if reply.answer or all(reply.refusal != earlier.refusal for earlier in replies):
                    replies.append(reply)
        return page(
            request,
            "plan.html",
            min((reply.status for reply in replies), default=200),
            title=plan_title(unit),
            unit=unit,
            siblings=[other.name for other in site.units() if other.kind == unit.kind],
            feed=feed,
            form=plan_form(unit, loaded.desk, typed),
            typed={name: value for name, value in typed.items() if value},
            replies=replies,
        )


def _reply(loaded: Loaded, unit: Furnace | Converter, question: str, typed: Mapping[str, str]) -> Reply:
    try:
        if not any(value.strip() for value in typed.values()):
            raise InputError(say("web.blank_form"))
        return Reply(question, TITLES[question], loaded.ask(question, parse_plans(unit, typed)))
    except TuyereError as error:
        status, reason = explained(error)
        return Reply(question, TITLES[question], refusal=reason, status=status)


@router.get("/chart/{name:path}/{question}.svg")
def chart(request: Request, name: str, question: Literal["what-if", "advise"]) -> Response:
    """Returns an answer's chart. The browser asks for it apart, so that the figures do not wait for the drawing."""
    site, unit = find_unit(request, name, question)
    plans = parse_plans(unit, settings_once(request.query_params.multi_items()))
    with turns[name]:
        answer = holder_of(request).loaded(site, unit)[0].ask(question, plans)
    if (drawn := draw(answer)) is None:
        raise HTTPException(404, say("web.no_chart"))
    return Response(drawn.svg, media_type="image/svg+xml")
