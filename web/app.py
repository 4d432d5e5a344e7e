"""The application that `tuyere serve` runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from threading import Event, Thread

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from plant.errors import ServiceError
from plant.settings import Settings
from web import api, campaigns, pages, planning
from web.failures import explain_failures
from web.gate import Gate
from web.holding import Holder


def create_app(settings: Settings) -> FastAPI:
    """Returns the plant page. It needs a login, and a database whose schema is up to date."""
    if settings.page_auth is None or settings.database_url is None:
        raise ServiceError("The plant page needs TUYERE_PAGE_AUTH and TUYERE_DATABASE_URL. `tuyere serve` sets both.")
    holder = Holder(settings, settings.database_url.get_secret_value())

    @asynccontextmanager
    async def watching(_: FastAPI) -> AsyncIterator[None]:
        stop = Event()
        watcher = Thread(target=holder.watch, args=[stop], daemon=True)
        watcher.start()
        yield
        stop.set()
        watcher.join(timeout=5)
        holder.engine.dispose()

    # FastAPI's own pages load their scripts from the internet, and `api` describes this plant's settings too.
    app = FastAPI(
        title="tuyere",
        version=version("tuyere"),
        description=api.DESCRIPTION,
        openapi_url=None,
        lifespan=watching,
    )
    app.state.holder = holder
    app.add_middleware(Gate, login=settings.page_auth.get_secret_value())
    explain_failures(app)
    for module in (api, pages, planning, campaigns):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(packages=[("templates", "web/static")]))
    return app
