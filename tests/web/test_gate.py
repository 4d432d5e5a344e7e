"""The login, the limits on bodies, and the reports folder."""

import re
from http.client import HTTPConnection

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from tests.web.conftest import LOGIN
from web.gate import MAX_JSON_BYTES, MAX_UPLOAD_BYTES

PATHS = [
    *("/", "/reports", "/reports/monthly-2025-01.pdf", "/plan/BF1", "/plan/BOF1", "/heat/BOF1", "/campaign/BOF1"),
    *("/example/BOF1.csv", "/api", "/openapi.json", "/api/units", "/api/reports", "/api/BF1/state", "/static/page.css"),
]


@pytest.fixture(scope="module")
def folder(page):
    folder = page.works.settings().reports_folder
    (folder / "extracts").mkdir(parents=True)
    names = [
        *("monthly-2025-01.pdf", "monthly-2025-01-r2.pdf", "monthly-2025-01-r10.pdf", "monthly-2025-13.pdf"),
        *("shift-2025-01-03-0600.pdf", "shift-2025-02-01-2200.pdf", "extracts/shift-2025-01-03-0600-for-BF1.pdf"),
        '<b>Prüfung #1 "100%".pdf',
    ]
    for name in [*names, "shift-2025-01-03-1400.draft", "../private.pdf"]:
        (folder / name).write_text(f"%PDF {name}")
    (folder / "linked.pdf").symlink_to(folder.parent / "private.pdf")
    (folder / "home").symlink_to(folder.parent)
    return names


def as_typed(page, method, path, headers=()):
    """Sends the path untidied, and no body."""
    connection = HTTPConnection("127.0.0.1", page.port, timeout=20)
    login = next(page.client.auth.auth_flow(page.client.build_request("GET", "/"))).headers["authorization"]
    connection.request(method, path, headers={"Authorization": login, **dict(headers)})
    response = connection.getresponse()
    answer = response.status, response.read().decode()
    connection.close()
    return answer


@pytest.mark.parametrize("path", PATHS)
def test_a_path_is_served_with_the_login_and_never_without(page, folder, path):
    assert page.get(path).status_code == 200
    for login in (None, (LOGIN[0], "wrong"), ("", ""), ("other", LOGIN[1])):
        response = page.get(path, auth=login)
        assert (response.status_code, response.headers["www-authenticate"][:5]) == (401, "Basic")
        assert "Simulated" not in response.text


def test_without_the_login_no_question_is_answered_and_no_path_is_confirmed(page):
    assert page.post("/api/BOF1/what-if", json={"grade": "L485M"}, auth=None).status_code == 401
    assert page.get("/docs", auth=None).status_code == 401
    assert page.get("/", auth=None, headers={"Authorization": b"Basic \xe4"}).status_code == 401


def test_the_pages_session_cannot_write(page):
    with pytest.raises(DBAPIError, match="read-only"), page.app.state.holder.engine.begin() as connection:
        connection.execute(text("delete from champions"))


@pytest.mark.parametrize(
    ("path", "kind", "size", "limit"),
    [
        ("/api/BOF1/what-if", "application/json", MAX_JSON_BYTES + 1, "20,000 bytes"),
        ("/campaign/BOF1", "multipart/form-data; boundary=x", 2 * MAX_UPLOAD_BYTES, "2 MB"),
    ],
)
def test_a_body_past_its_limit_is_refused_before_it_is_sent(page, path, kind, size, limit):
    status, reason = as_typed(page, "POST", path, {"Content-Length": str(size), "Content-Type": kind})
    assert status == 413
    assert f"larger than {limit}" in reason


def test_a_body_that_states_no_length_has_the_same_limit(page):
    def send(size):
        return page.post("/api/BOF1/what-if", content=iter([b'{"grade": "L485M"}'.ljust(size)])).status_code

    assert [send(MAX_JSON_BYTES), send(MAX_JSON_BYTES + 1)] == [200, 413]


def test_every_pdf_and_revision_is_one_click_away(page, folder):
    listing = page.get("/reports").text
    links = re.findall(r'href="([^"]+\.pdf)"', listing)
    opened = [page.get(f"/{link}") for link in links]
    assert {response.headers["content-type"] for response in opened} == {"application/pdf"}
    names = [response.text.removeprefix("%PDF ") for response in opened]
    assert sorted(names) == sorted(folder)
    assert names[:4] == [folder[5], folder[2], folder[1], folder[0]]
    assert "Sat 1 Feb 22:00 Night" in listing
    assert "January 2025, revision 10" in listing
    assert "<b>" not in listing
    assert {report["file"] for report in page.get("/api/reports").json()} == set(folder)


@pytest.mark.parametrize(
    "path",
    [
        "../private.pdf",
        "%2e%2e%2fprivate.pdf",
        "linked.pdf",
        "home/private.pdf",
        "../plant.toml",
        "%00.pdf",
        "extracts",
    ],
)
def test_no_path_leaves_the_reports_folder(page, folder, path):
    assert as_typed(page, "GET", f"/reports/{path}")[0] == 404
    assert as_typed(page, "GET", f"/reports/{page.works.home}/private.pdf")[0] == 404
