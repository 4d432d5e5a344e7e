"""The page gives the commands' answers, as JSON, HTML and CSV, and the reason for each refusal."""

import html
import re
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import pandas as pd
import pytest
from fastapi.openapi.models import OpenAPI
from hypothesis import given, settings
from hypothesis import strategies as st

from plant import clock
from tasks.heat_record import heat
from tasks.planning import ask
from tasks.plans import parse_plans

MARKUP = '"><script>alert(1)</script>'
CAMPAIGN = "heat_id;grade;hot_metal_si_pct\n=1+1;L485M;0,5\nÖ2;S355J2;0,55\n"


def upload(page, content, name="plan.csv", **fields):
    return page.post("/campaign/BOF1", files={"file": (name, content)}, data=fields)


def refusal(response):
    return html.unescape(re.search(r'class="refusal"[^>]*>([^<]*)', response.text)[1])


@pytest.mark.parametrize(
    ("unit", "question", "plan"),
    [
        ("BOF1", "what-if", {"grade": "l485m", "lime_kg": "+300", "scrap_t": None}),
        ("BOF1", "advise", {"grade": "L485M", "hot_metal_si_pct": 0.5}),
        ("BF1", "what-if", {"coal_injection_t_h": "+0.5"}),
    ],
)
def test_json_and_the_page_give_the_commands_answer(page, unit, question, plan, monkeypatch):
    site = page.works.site()
    # A verdict gives the data's age in minutes.
    monkeypatch.setattr(clock, "now", lambda: site.now)
    expected = ask(question, site, site.plant.unit(unit), parse_plans(site.plant.unit(unit), plan))
    answer = page.ask(f"{unit}/{question}", **plan)
    assert (answer["verdict"], answer["stale"]) == (expected.verdict, False)
    rows, predicted = pd.DataFrame(answer["rows"]), expected.rows.filter(like="predicted")
    assert list(rows) == list(expected.rows)
    assert predicted.size
    assert predicted.notna().all(axis=None)
    pd.testing.assert_frame_equal(rows[list(predicted)], predicted.reset_index(drop=True))
    assert expected.verdict in html.unescape(page.get(f"/plan/{unit}", params=plan).text)


def test_users_who_ask_at_once_each_get_their_own_answer(page):
    def ask(lime_kg):
        return page.ask("BOF1/what-if", grade="L485M", lime_kg=f"+{lime_kg}")["rows"][0]["predicted_ppm"]

    amounts = range(0, 500, 50)
    with ThreadPoolExecutor(10) as pool:
        together = list(pool.map(ask, amounts))
    assert together == list(map(ask, amounts))
    assert len(set(together)) > 1


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        ("BOF1/what-if", '{"lime": 8000}', 422, "Did you mean 'lime_kg'?"),
        ("BOF1/what-if", '{"lime_kg": "8,000"}', 422, "not a number"),
        ("BOF1/what-if", '{"lime_kg": NaN}', 422, "not a number"),
        ("BOF1/what-if", '{"lime_kg": true}', 422, "must be a number"),
        ("BOF1/what-if", '{"settings": {"lime_kg": 1}}', 422, "must be a number"),
        ("BOF1/what-if", '{"lime_kg": 7000, "lime_kg": 8000}', 422, "set twice"),
        ("BOF1/what-if", '{"grade": "\\ud800"}', 422, "JSON"),
        ("BOF1/what-if", "grade=L485M", 422, "one flat JSON object"),
        ("BOF1/what-if", "[" * 15_000, 422, "one flat JSON object"),
        ("BOF1/advise", '{"grade": "L485"}', 422, "Did you mean 'L485M'?"),
        ("BF1/advise", '{"coal_injection_t_h": 40}', 404, "BF1 is a furnace"),
        ("BF9/what-if", '{"coal_injection_t_h": 40}', 404, "Its units: BF1, BOF1"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refused_call_gets_its_reason(page, path, body, status, reason):
    response = page.post(f"/api/{path}", content=body)
    assert response.status_code == status
    assert reason in response.json()["detail"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.sampled_from(["BOF1/what-if", "BOF1/advise", "BF1/what-if"]),
    st.dictionaries(
        st.sampled_from(["grade", "heat", "crew", "lime_kg", "hot_metal_t", "coal_injection_t_h"]),
        st.one_of(st.none(), st.integers(), st.floats(allow_nan=False, allow_infinity=False), st.text(max_size=6)),
        max_size=2,
    ),
)
def test_any_settings_get_an_answer_or_a_refusal(page, path, plan):
    assert page.post(f"/api/{path}", json=plan).status_code in (200, 422)


def test_a_heat_is_found_by_its_number(page):
    def heat_of(number):
        site = page.works.site()
        with site.engine.connect() as connection:
            return heat(connection, site, site.plant.unit("BOF1"), number)

    [(number, actual_ppm)] = page.works.rows(
        "select heat_id, actual_ppm from tuyere.heats where actual_ppm > 0 order by tapped_at desc limit 1"
    )
    answer = page.get(f"/api/BOF1/heats/{number}").json()
    assert answer["rows"][0]["actual_ppm"] == pytest.approx(actual_ppm)
    assert answer["verdict"] in html.unescape(page.get("/heat/BOF1", params={"number": number}).text)
    assert answer["verdict"] == heat_of(number).verdict
    assert "as the heat" in page.get("/plan/BOF1", params={"heat": number}).text
    assert page.get("/api/BOF1/heats/no-such").status_code == 404
    assert page.get("/api/BOF1/heats/1%002").status_code == 404


@pytest.mark.parametrize(
    ("path", "name"),
    [("/heat/BOF1", "number"), ("/plan/BOF1", "grade"), ("/plan/BOF1", "lime_kg"), ("/plan/BF1", MARKUP)],
)
def test_refused_text_is_kept_in_the_form_and_stays_text(page, path, name):
    response = page.get(path, params={name: MARKUP})
    assert response.status_code in (404, 422)
    assert "<script>alert" not in response.text
    assert "alert(1)" in refusal(response)
    assert MARKUP in map(html.unescape, re.findall(r'value="([^"]*)"', response.text))


def test_a_blank_form_is_asked_for_a_field(page):
    assert refusal(page.get("/plan/BF1?coal_injection_t_h=")) == "Fill in at least one field."


@pytest.mark.parametrize("question", ["what-if", "advise"])
def test_a_campaign_file_gives_a_csv_file_with_each_heats_own_answer(page, question):
    response = upload(page, CAMPAIGN.encode("cp1252"), "../März; 1.csv", question=question, encoding="cp1252")
    assert response.headers["content-disposition"] == f"attachment; filename*=UTF-8''M%C3%A4rz%3B%201-{question}.csv"
    rows = pd.read_csv(BytesIO(response.content))
    assert rows["heat_id"].tolist() == ["'=1+1", "Ö2"]
    [alone] = page.ask(f"BOF1/{question}", grade="L485M", hot_metal_si_pct=0.5)["rows"]
    assert rows["predicted_ppm"][0] == pytest.approx(alone["predicted_ppm"], rel=0.01)


def test_the_example_campaign_is_answered_also_when_saved_by_excel(page):
    example, workbook = page.get("/example/BOF1.csv").content, BytesIO()
    pd.read_csv(BytesIO(example)).to_excel(workbook, index=False)
    as_text, as_workbook = upload(page, example), upload(page, workbook.getvalue(), "plan.xlsx")
    assert pd.read_csv(BytesIO(as_text.content))["predicted_ppm"].count() == 3
    assert as_workbook.content == as_text.content


@pytest.mark.parametrize(
    ("content", "name", "reason"),
    [
        (CAMPAIGN.encode("cp1252"), "plan.csv", "encoding"),
        (b"grade,lime_kg\nL485M,much\n", "plan.csv", "lime_kg"),
        (b"", "plan.csv", "plan.csv"),
        (b"not a workbook", "plan.xlsx", "plan.xlsx"),
        (b"grade,lime_kg\n" + b"L485M,9000\n" * 2001, "plan.csv", "2001"),
    ],
    ids=["encoding", "cell", "empty", "workbook", "rows"],
)
def test_a_refused_file_gets_its_reason_in_the_forms_own_terms(page, content, name, reason):
    response = upload(page, content, name, question="advise")
    assert response.status_code == 422
    assert reason in refusal(response).replace(",", "")
    assert not re.search(r"--[a-z]|/tmp", refusal(response))
    assert '<option value="advise" selected>' in response.text


def test_openapi_describes_the_calls_and_each_units_settings(page):
    schema = page.get("/openapi.json").json()
    OpenAPI.model_validate(schema)
    assert {"/api/{unit}/what-if", "/api/{unit}/advise", "/api/{unit}/state"} <= set(schema["paths"])
    furnace, converter = schema["components"]["schemas"]["Settings"]["anyOf"]
    assert converter["properties"]["lime_kg"]["description"] == "Lime, kg"
    for unit, described in (("BF1", furnace), ("BOF1", converter)):
        answer = page.ask(f"{unit}/what-if", **described["examples"][0])
        assert set(answer) == set(schema["components"]["schemas"]["PlanResult"]["properties"])
