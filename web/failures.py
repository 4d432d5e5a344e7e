"""Turns each failure into its reason and its HTTP status: a page for a person, and JSON for a program."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import InterfaceError, OperationalError
from starlette.exceptions import HTTPException

from plant.errors import InputError, NotEnoughData, TuyereError
from templates.sentences import say
from web.rendering import page

DATABASE_LOST = (OperationalError, InterfaceError)


def explained(error: Exception) -> tuple[int, str]:
    """Returns the status and the reason."""
    match error:
        case HTTPException(status_code=404, detail="Not Found"):
            return 404, say("web.no_page")
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 422, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
        case InputError():
            return 422, error.reason
        case NotEnoughData():
            return 409, error.reason
        case TuyereError():
            return 503, error.reason
        case _ if isinstance(error, DATABASE_LOST):
            return 503, say("web.no_database")
    return 500, say("web.fault")


def explain_failures(app: FastAPI) -> None:
    """Has the application answer every failure with its reason."""
    for kind in (HTTPException, RequestValidationError, TuyereError, *DATABASE_LOST, Exception):
        app.add_exception_handler(kind, _refusal)


def _refusal(request: Request, error: Exception) -> Response:
    status, reason = explained(error)
    if request.scope["path"].startswith("/api/"):
        response: Response = JSONResponse({"detail": reason}, status)
    else:
        response = page(request, "refusal.html", status, reason=reason)
    response.headers.update(getattr(error, "headers", None) or {})
    return response
