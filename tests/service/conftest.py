import pytest

from db.engine import open_database
from plant.settings import Settings
from service import children
from service.prefect_server import start_server
from tests.service.works import Mailbox, Works

AUTH = "tests:not-a-secret"


@pytest.fixture(scope="session")
def prefect_database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def prefect(prefect_database_url, tmp_path_factory):
    """One server for the commands of many tests, as a running service would give them."""
    settings = Settings(home=tmp_path_factory.mktemp("prefect"), ui_auth=AUTH)
    server = start_server(settings, prefect_database_url, with_ui=False)
    yield {"TUYERE_PREFECT_URL": server.api_url, "TUYERE_UI_AUTH": AUTH}
    children.end(server.process, 5)


@pytest.fixture
def copy_of_works(trained_url, new_database, tmp_path):
    made = []

    def copy():
        made.append(Works(tmp_path / f"home{len(made)}", new_database(like=trained_url)))
        return made[-1]

    yield copy
    for works in made:
        open_database(works.url).dispose()


@pytest.fixture
def works(copy_of_works):
    """Both units have a champion, trained at TRAINED_AT."""
    return copy_of_works()


@pytest.fixture
def served(works, prefect):
    works.environment |= prefect
    return works


@pytest.fixture
def mailbox(works):
    mailbox = Mailbox().start()
    works.environment |= mailbox.environment()
    yield mailbox
    mailbox.stop()
