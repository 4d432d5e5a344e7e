"""The page and its forms in Chromium, wide and narrow."""

import re
import shutil
import sys

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.test_serving import QUIET_BROWSER
from tests.web.conftest import LOGIN
from web.gate import MAX_UPLOAD_BYTES


@pytest.fixture(scope="module")
def browser():
    program = {"channel": "chrome"} if sys.platform == "darwin" else {"executable_path": shutil.which("chromium")}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(args=QUIET_BROWSER, **program)


@pytest.fixture
def tab(browser, page):
    tab, complaints = browser.new_page(http_credentials=dict(zip(("username", "password"), LOGIN, strict=True))), []
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message.text))
    tab.route(lambda url: not url.startswith(page.origin), lambda route: (complaints.append(route), route.abort()))
    yield tab
    tab.close()
    assert complaints == []


def follow(tab, name):
    tab.get_by_role("link", name=name, exact=True).click()


def is_whole(tab):
    """Whether every picture is drawn, and nothing sticks out of the screen."""
    tab.wait_for_load_state()
    assert not re.search(r"\b(nan|NaN|NaT|inf)\b|\de-\d", tab.locator("main").inner_text())
    return tab.evaluate(
        "[...document.images].every(image => image.naturalWidth) && document.documentElement.scrollWidth <= innerWidth"
    )


@pytest.mark.parametrize("width", [1920, 360])
def test_an_engineer_reads_the_state_and_plans_a_heat_and_a_setting(tab, page, width):
    tab.set_viewport_size({"width": width, "height": 900})
    tab.goto(page.origin)
    expect(tab.get_by_text("Simulated data")).to_be_visible()
    expect(tab.get_by_text(re.compile("Data up to .* ago"))).to_have_count(2)
    expect(tab.get_by_role("img")).to_have_count(2)
    assert is_whole(tab)

    heat = tab.locator("td.heat a").first
    number = heat.inner_text()
    heat.click()
    expect(tab.get_by_label("Heat number")).to_have_value(number)
    expect(tab.locator(".verdict")).to_contain_text(number)
    assert is_whole(tab)

    follow(tab, "Plan a heat")
    lime = tab.get_by_label("Lime, kg", exact=True)
    tab.get_by_label("Grade").select_option("L485M")
    usual = page.get("/api/BOF1/inputs?grade=L485M").json()["signals"]["lime_kg"]["usual"]
    expect(lime).to_have_attribute("placeholder", f"{usual:g}")
    lime.fill("9,000")
    lime.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("'9,000' is not a number")
    expect(tab.get_by_role("alert")).to_be_in_viewport()
    expect(lime).to_have_value("9,000")
    lime.fill("+200")
    tab.get_by_role("button", name="Work it out").click()
    verdicts = [page.ask(f"BOF1/{each}", grade="L485M", lime_kg="+200")["verdict"] for each in ("what-if", "advise")]
    expect(tab.locator(".verdict")).to_have_text(verdicts)
    expect(tab.locator(".verdict").first).to_be_in_viewport()
    expect(tab.get_by_role("img", name="advised charge")).to_be_visible()
    assert is_whole(tab)

    follow(tab, "Furnace what-if")
    tab.get_by_label("Coal injection, t/h").fill("+0.5")
    tab.get_by_role("button", name="Work it out").click()
    expect(tab.locator(".verdict")).to_have_text(page.ask("BF1/what-if", coal_injection_t_h="+0.5")["verdict"])
    assert is_whole(tab)
    for name in ("Reports", "Campaign", "JSON"):
        follow(tab, name)
        assert is_whole(tab)


def test_a_campaign_file_comes_back_as_a_download(tab, page):
    def choose(content):
        tab.get_by_label("File of planned heats").set_input_files(
            {"name": "week 3.csv", "mimeType": "text/csv", "buffer": content}
        )

    tab.goto(f"{page.origin}/campaign/BOF1")
    choose(b" " * (MAX_UPLOAD_BYTES + 1))
    assert "larger than 2 MB" in tab.locator("[type=file]").evaluate("input => input.validationMessage")
    choose(b"grade,hot_metal_si_pct\nL485M,0.5\nS355J2,0.55\n")
    tab.get_by_label("Answer with").select_option("The advised charge")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Get the CSV file").click()
    assert download.value.suggested_filename == "week 3-advise.csv"
    assert pd.read_csv(download.value.path())["lime_kg"].count() == 2


def test_a_wall_display_refreshes_itself_and_says_when_it_has_lost_the_server(browser, page):
    tab = browser.new_page()
    tab.clock.install()
    tab.goto(page.origin.replace("//", f"//{LOGIN[0]}:{LOGIN[1]}@"))
    lost = tab.get_by_text("This page has lost the server.")
    expect(lost).to_be_hidden()
    page.stop()
    try:
        tab.clock.run_for(15_000)
        expect(lost).to_be_in_viewport()
        expect(tab.get_by_role("alert")).to_contain_text(tab.locator("#as-of").inner_text())
    finally:
        page.start()
    page.get("/")
    tab.locator("h2").first.evaluate("heading => heading.textContent = 'as it was'")
    tab.clock.run_for(15_000)
    expect(lost).to_be_hidden(timeout=20_000)
    expect(tab.locator("h2").first).to_contain_text("BF1")
    tab.close()
