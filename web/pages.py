"""The pages for reading: the present state, the reports, and one heat."""

import logging
from dataclasses import dataclass

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse

from plant.config import Converter, Furnace
from reports.document import Concern
from tasks.site import Site
from templates.wording import Clock
from web.asking import find_heat, find_unit, holder_of, units_asked
from web.failures import DATABASE_LOST, explained
from web.holding import Holder, Present
from web.rendering import fragment, page
from web.shelf import filed_reports, folder_contents, report_file, shelves

log = logging.getLogger(__name__)
router = APIRouter(include_in_schema=False)


@dataclass(frozen=True)
class Card:
    """One unit on the first page: its state, or why there is none."""

    unit: Furnace | Converter
    present: Present | None = None
    refusal: str | None = None

    @property
    def concern(self) -> Concern:
        """The gravest of all that the card shows."""
        if self.present is None:
            return Concern.ACT
        answer = self.present.answer
        concerns = [tile.concern for tile in answer.tiles] + [item.concern for item in answer.attention]
        return min(concerns, default=Concern.NONE)


@router.get("/")
def now(request: Request) -> Response:
    """Returns every unit's present state."""
    holder = holder_of(request)
    site = holder.site()
    cards = [_card(holder, site, unit) for unit in site.units()]
    return page(request, "now.html", cards=cards, now=site.now, clock=Clock(site.plant.zone))


def _card(holder: Holder, site: Site, unit: Furnace | Converter) -> Card:
    """A fault in one unit leaves the others on the wall."""
    try:
        return Card(unit, holder.present(site, unit))
    except DATABASE_LOST:
        raise
    except Exception as error:
        status, reason = explained(error)
        if status == 500:
            log.exception("The plant page has no state of %s.", unit.name)
        return Card(unit, refusal=reason)


@router.get("/reports")
def reports(request: Request) -> Response:
    """Returns the list of every PDF."""
    holder = holder_of(request)
    site = holder.site()
    contents = folder_contents(site)

    def lay_out() -> str:
        return fragment("shelves.html", shelves=shelves(filed_reports(contents, site.plant)))

    return page(request, "reports.html", shelves=holder.shelves.get(lay_out, (contents, site.plant)))


@router.get("/reports/{file:path}")
def report(request: Request, file: str) -> Response:
    """Returns one PDF."""
    path = report_file(holder_of(request).settings.reports_folder, file)
    return FileResponse(path, media_type="application/pdf", filename=path.name, content_disposition_type="inline")


@router.get("/heat/{name:path}")
def heat(request: Request, name: str, number: str = "", vessel: str = "") -> Response:
    """Returns the form that finds a heat, with the heat if a number is given."""
    site, unit = find_unit(request, name, "heat")
    status, answer, refusal = 200, None, None
    try:
        answer = find_heat(request, site, unit, number, vessel) if number.strip() else None
    except HTTPException as error:
        status, refusal = explained(error)
    siblings = units_asked(site, "heat")
    return page(
        request,
        "heat.html",
        status,
        unit=unit,
        siblings=siblings,
        number=number,
        vessel=vessel,
        answer=answer,
        refusal=refusal,
    )
