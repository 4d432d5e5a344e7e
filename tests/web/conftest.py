"""The plant page of a small simulated works, on a real port."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
import pytest
import uvicorn

from db.engine import open_database
from plant import clock
from tasks.scoring import score
from tests.service.works import BEHIND, Works, free_port, wait_for
from web.app import create_app

LOGIN = ("engineer", "pass:wörd")


@dataclass
class Page:
    works: Works
    port: int

    def __post_init__(self):
        self.works.environment["TUYERE_PAGE_AUTH"] = ":".join(LOGIN)
        self.origin = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.origin, auth=LOGIN, timeout=60, trust_env=False)
        self.get, self.post = self.client.get, self.client.post

    def start(self):
        self.app = create_app(self.works.settings())
        self._server = uvicorn.Server(uvicorn.Config(self.app, port=self.port, log_config=None, access_log=False))
        self._thread = threading.Thread(target=self._server.run, daemon=True)
        self._thread.start()
        wait_for(lambda: self._server.started, 30)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def ask(self, path, /, **settings):
        response = self.post(f"/api/{path}", json=settings)
        assert response.status_code == 200, response.text
        return response.json()


@contextmanager
def serving(works):
    page = Page(works, free_port())
    page.start()
    try:
        yield page
    finally:
        page.client.close()
        page.stop()
        open_database(works.url).dispose()


@pytest.fixture(scope="module", autouse=True)
def works_clock():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "now", lambda: datetime.now(UTC) - BEHIND)
        yield


@pytest.fixture(scope="session")
def scored_url(trained_url, new_database, tmp_path_factory):
    works = Works(tmp_path_factory.mktemp("scored"), new_database(like=trained_url))
    site = works.advance()
    for unit in site.units():
        score(site, unit)
    return works.url


@pytest.fixture(scope="module")
def page(scored_url, new_database, tmp_path_factory):
    """Shared by the tests that change nothing in the database or the plant file."""
    with serving(Works(tmp_path_factory.mktemp("page"), new_database(like=scored_url))) as page:
        yield page


@pytest.fixture
def own_page(scored_url, new_database, tmp_path):
    with serving(Works(tmp_path, new_database(like=scored_url))) as page:
        yield page
