"""The whole service as a plant runs it: the demo, the UI in a browser, a kill and a restart."""

import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

from tests.conftest import remove_cluster
from tests.service.works import Mailbox, Works, free_port, wait_for

QUIET_BROWSER = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SCHEDULED = {"score", "shift-report", "monthly-report", "nightly", "catch-up"}
FLOWS = SCHEDULED | {"retrain", "search", "backtest", "what-if", "advise", "heat", "trial", "compare"}


class Demo:
    """`tuyere demo --serve`, beside a real plant's settings and from a folder that shadows tuyere's packages."""

    def __init__(self, home, url, mailbox):
        self.port, self.page_port = free_port(), free_port()
        ports = {"TUYERE_UI_PORT": str(self.port), "TUYERE_PAGE_PORT": str(self.page_port)}
        self.real = Works(home, url, ports | mailbox.environment())
        # As if another user's Prefect had taken this name among the temporary files.
        self.real.environment["TMPDIR"] = str(home)
        (home / "runner_storage").touch()
        self.home, self.mailbox, self.log = home / "demo", mailbox, home / "log"
        self.home.mkdir()
        for folder in (home, self.home):
            for name in ("db.py", "tasks.py"):
                (folder / name).write_text("raise SystemExit('shadowed')")

    def start(self, *command, **environment):
        works = self.real
        works.environment |= environment
        with self.log.open("w") as log:
            self.process = works.start(*command, stdout=log, stderr=log)
        wait_for(lambda: self.process.poll() is not None or "The UI is at" in self.log.read_text(), 500)
        assert self.process.poll() is None, self.log.read_text()
        self.login = (self.home / "ui-login").read_text().strip()
        self.api = httpx.Client(
            base_url=f"http://127.0.0.1:{self.port}/api", auth=tuple(self.login.split(":")), timeout=60, trust_env=False
        )
        wait_for(lambda: self.deployments().keys() == FLOWS)

    def deployments(self):
        return {found["name"]: found for found in self.api.post("/deployments/filter").json()}

    def artifact(self, flow):
        query = {"artifacts": {"key": {"any_": [flow]}}, "sort": "CREATED_DESC"}
        return self.api.post("/artifacts/filter", json=query).json()[0]

    def finished_runs(self, deployment, **run_filter):
        query = {
            "deployments": {"name": {"any_": [deployment]}},
            "flow_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}, **run_filter},
        }
        return [run["state_type"] for run in self.api.post("/flow_runs/filter", json=query).json()]


@pytest.fixture(scope="module")
def demo(tmp_path_factory, new_database):
    mailbox = Mailbox().start()
    demo = Demo(tmp_path_factory.mktemp("serving"), new_database(), mailbox)
    try:
        demo.start("demo", "--serve")
        yield demo
    finally:
        demo.real.start("stop").communicate()
        remove_cluster(demo.home)
        mailbox.stop()


def test_the_demo_gives_two_labelled_reports_and_leaves_the_real_plant_alone(demo):
    paths = re.findall(r"^/.*\.pdf$", demo.log.read_text(), re.MULTILINE)
    assert [Path(path).name.split("-")[0] for path in paths] == ["shift", "monthly"]
    assert all("simulated" in page.extract_text().lower() for path in paths for page in PdfReader(path).pages)
    assert demo.real.value("select count(*) from pg_namespace where nspname like 'tuyere%'") == 0
    assert demo.mailbox.messages == []


def test_the_api_wants_the_password_and_listens_on_loopback_only(demo):
    assert demo.api.post("/deployments/filter", auth=("tuyere", "wrong")).status_code == 401
    assert (demo.home / "ui-login").stat().st_mode & 0o077 == 0
    family = psutil.Process(demo.process.pid).children()
    listening = [each.laddr for child in family for each in child.net_connections() if each.status == "LISTEN"]
    assert ("127.0.0.1", demo.port) in listening
    assert {address.ip for address in listening} == {"127.0.0.1"}


def test_a_reports_artifact_links_to_its_pdf_on_the_page_which_comes_back_after_a_kill(demo):
    [link] = re.findall(r"\]\((.*?)\)", demo.artifact("shift-report")["data"])
    login = tuple((demo.home / "page-login").read_text().strip().split(":"))
    [page] = [child for child in psutil.Process(demo.process.pid).children() if "page" in child.cmdline()]
    page.kill()

    def fetched():
        with suppress(httpx.TransportError):
            return httpx.get(link, auth=login, timeout=60, trust_env=False)

    assert wait_for(fetched).content.startswith(b"%PDF")
    assert httpx.get(link, auth=tuple(demo.login.split(":")), trust_env=False).status_code == 401
    assert "BF1 was" in demo.artifact("score")["data"].splitlines()[0]


def test_an_edit_of_the_plant_file_changes_schedules_and_forms_without_a_restart(demo):
    [runner] = [child for child in psutil.Process(demo.process.pid).children() if "schedules" in child.cmdline()]
    plant_file = demo.home / "plant.toml"
    plant_file.write_text(re.sub(r"shifts = .*", 'shifts = { Day = "07:00", Night = "19:00" }', plant_file.read_text()))

    def crons():
        return sorted(entry["schedule"]["cron"] for entry in demo.deployments()["shift-report"]["schedules"])

    wait_for(lambda: crons() == ["15 19 * * *", "15 7 * * *"])
    form = demo.deployments()["shift-report"]["parameter_openapi_schema"]["properties"]
    assert (form["shift"]["enum"], runner.is_running()) == (["Day", "Night"], True)


def test_an_engineer_launches_a_what_if_in_the_browser(demo):
    origin, elsewhere = f"http://127.0.0.1:{demo.port}", []

    def keep_local(route):
        if route.request.url.startswith(origin):
            route.continue_()
        else:
            elsewhere.append(route.request.url)
            route.abort()

    browser = {"channel": "chrome"} if sys.platform == "darwin" else {"executable_path": shutil.which("chromium")}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(args=QUIET_BROWSER, **browser).new_page(
            viewport={"width": 1400, "height": 1000}
        )
        page.set_default_timeout(90_000)
        page.route("**/*", keep_local)
        page.goto(origin)
        page.locator("input[type=password]").fill(demo.login)
        page.get_by_role("button", name="Login").click()
        page.get_by_role("link", name="Deployments").first.click()
        page.get_by_placeholder("Search deployments").fill("what-if")
        page.get_by_role("link", name="what-if").first.click()
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Custom run").click()
        page.get_by_role("button", name="Select Unit").click()
        page.get_by_role("option", name="BOF1").click()
        page.get_by_role("textbox", name="Settings").fill("grade=L485M lime_kg=9000")
        page.get_by_role("button", name="Submit").click()
        page.get_by_role("button", name="View run").wait_for()
        assert wait_for(lambda: demo.finished_runs("what-if")) == ["COMPLETED"]
        page.goto(f"{origin}/v2/artifacts/artifact/{demo.artifact('what-if')['id']}")
        expect(page.get_by_text("L485M").first).to_be_visible(timeout=90_000)
    assert "lime_kg=9000" not in demo.artifact("what-if")["data"]
    assert elsewhere == []


def test_after_a_kill_the_service_restarts_with_its_schedules_active(demo):
    wait_for(lambda: demo.finished_runs("catch-up", name={"any_": ["at-start"]}))
    assert "already" in demo.real.run("demo", "--serve", exits=1)
    score = demo.deployments()["score"]
    demo.api.post(f"/deployments/{score['id']}/pause_deployment").raise_for_status()
    family = psutil.Process(demo.process.pid).children(recursive=True)
    services = [child for child in family if "postgres" not in child.name()]
    demo.process.kill()
    demo.process.wait()
    wait_for(lambda: all(not child.is_running() or child.status() == "zombie" for child in services))

    demo.start("serve", TUYERE_HOME=str(demo.home), TUYERE_DATABASE_URL="", TUYERE_SMTP_HOST="")
    # The schedules fire by the real clock, so only the runs launched at each start are counted.
    at_start = wait_for(lambda: len(runs := demo.finished_runs("catch-up", name={"any_": ["at-start"]})) > 1 and runs)
    assert at_start == ["COMPLETED", "COMPLETED"]
    scheduled = {name: found for name, found in demo.deployments().items() if found["schedules"]}
    assert scheduled.keys() == SCHEDULED
    assert not any(found["paused"] for found in scheduled.values())
    assert all(schedule["active"] for found in scheduled.values() for schedule in found["schedules"])
    assert "Healthy" in demo.real.run("status")
    assert "Stopped the service, the database" in demo.real.run("stop")
    assert demo.process.wait(60) == 0
