"""What is loaded follows the database and the plant file, and the page says when it cannot."""

import html
from datetime import timedelta
from threading import Event, Thread

import psycopg
import pytest

from plant import clock
from plant.sources.options import ReadOptions
from tasks.champions import roll_back
from tasks.ingest import import_files
from tasks.training import retrain
from tests.service.works import PLANT, TRAINED_AT, Works, wait_for
from tests.web.conftest import serving
from web.kept import Kept

PLAN = {"grade": "L485M", "hot_metal_si_pct": 0.5}


def test_a_promotion_and_a_rollback_show_in_the_next_answer(own_page):
    first, site = own_page.ask("BOF1/what-if", **PLAN), own_page.works.site()
    retrain(site, site.plant.unit("BOF1"))
    second = own_page.ask("BOF1/what-if", **PLAN)
    assert second["model_id"] > first["model_id"]
    assert second["rows"][0]["predicted_ppm"] != first["rows"][0]["predicted_ppm"]
    roll_back(site, "BOF1", "A test.")
    assert own_page.ask("BOF1/what-if", **PLAN) == first


def test_new_data_shows_without_a_restart(own_page):
    works = own_page.works
    before = own_page.get("/api/BOF1/state").json()["data_until"]
    site, export = works.site(), works.home / "heat.csv"
    export.write_text(f"heat_id,tapped_at,grade,lime_kg\n<i>7</i>,{site.now - timedelta(minutes=1)},L485M,9000\n")
    import_files(site, site.plant.unit("BOF1"), [export], ReadOptions(), dry_run=False)
    assert own_page.ask("BOF1/what-if", **PLAN)["data_until"] > before
    assert "&lt;i&gt;7&lt;/i&gt;" in own_page.get("/").text

    # Such a write, like a pull of a late lab result, moves none of the signs that a request checks.
    def predicted_ppm():
        return own_page.ask("BOF1/what-if", **PLAN)["rows"][0]["predicted_ppm"]

    former_ppm = predicted_ppm()
    works.rows("update tuyere_store.lab_results set p_ppm = 1.3 * p_ppm where known_at > %s", TRAINED_AT)
    wait_for(lambda: predicted_ppm() > 1.02 * former_ppm, 40)


def test_an_edit_of_the_plant_file_applies_at_once_and_a_broken_one_is_named(own_page):
    def limit_and_warnings():
        answer = own_page.ask("BOF1/advise", **PLAN)
        return answer["rows"][0]["limit_ppm"], " ".join(answer["attention"])

    assert limit_and_warnings()[0] == 140
    own_page.works.edit_plant("p_max_pct = 0.016", "p_max_pct = 0.017")
    assert limit_and_warnings()[0] == 150
    own_page.works.edit_plant("p_max_pct = 0.017", "p_max = 0.018")
    limit_ppm, warnings = limit_and_warnings()
    assert limit_ppm == 150
    for said in (warnings, own_page.get("/").text):
        assert "not in force" in said
        assert "p_max" in said
    own_page.works.edit_plant("p_max = 0.018", "p_max_pct = 0.018")
    assert limit_and_warnings()[0] == 160
    assert "not in force" not in own_page.get("/").text


def test_a_model_that_does_not_load_is_reported_and_not_refitted(scored_url, new_database, tmp_path):
    works = Works(tmp_path, new_database(like=scored_url))
    models = works.rows("update tuyere_store.models set format_version = 99 where unit = 'BOF1' returning id")
    with serving(works) as page:
        response = page.post("/api/BOF1/what-if", json=PLAN)
        assert response.status_code == 503
        assert "does not load" in response.json()["detail"]
        assert page.get("/").status_code == 200
        assert page.ask("BF1/what-if", coal_injection_t_h="+0.5")["rows"]
    assert works.rows("select id from tuyere_store.models where unit = 'BOF1'") == models


def test_stale_data_is_called_stale_wherever_it_is_used(page, monkeypatch):
    assert "stale" not in page.get("/").text
    later = clock.now() + timedelta(hours=6)
    monkeypatch.setattr(clock, "now", lambda: later)
    answer = page.ask("BF1/what-if", coal_injection_t_h="+0.5")
    assert answer["stale"]
    assert "stale" in answer["attention"][0]
    for path in ("/", "/plan/BF1"):
        assert answer["attention"][0] in html.unescape(page.get(path).text)
    assert not page.get("/api/BOF1/state").json()["stale"]


def test_a_lost_database_is_named_and_the_page_comes_back_with_it(own_page, cluster_url):
    name = psycopg.conninfo.conninfo_to_dict(own_page.works.url)["dbname"]
    with psycopg.connect(cluster_url, autocommit=True) as session:
        session.execute(f"alter database {name} allow_connections false")
        session.execute("select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = %s", (name,))
        for response in (own_page.get("/"), own_page.post("/api/BOF1/what-if", json=PLAN)):
            assert response.status_code == 503
            assert "The database does not answer" in response.text
        session.execute(f"alter database {name} allow_connections true")
    assert own_page.ask("BOF1/what-if", **PLAN)["rows"]


def test_a_new_plant_with_odd_names_gets_pages_that_say_what_is_missing(database_url, tmp_path):
    works = Works(tmp_path, database_url)
    (tmp_path / "plant.toml").write_text(PLANT.replace("BF1", '"<高炉> 1/2?"'), encoding="utf-8")
    works.site()
    with serving(works) as page:
        now = page.get("/")
        assert now.status_code == 200
        assert "&lt;高炉&gt; 1/2?" in now.text
        assert 'class="refusal"' not in now.text
        path = "plan/%3C%E9%AB%98%E7%82%89%3E%201%2F2%3F"
        assert f'href="./{path}"' in now.text
        assert "has no model yet" in page.get(f"/{path}").text
        assert page.post("/api/BOF1/advise", json=PLAN).status_code == 409
        assert "There is no report yet" in page.get("/reports").text
        assert page.get("/api").status_code == 200


@pytest.mark.parametrize(("key", "expected"), [("same", "former"), ("other", "latest")])
def test_only_a_changed_key_waits_for_a_load_under_way(key, expected):
    kept, started, finish = Kept(), Event(), Event()
    kept.get(lambda: "former", "same")

    def slowly():
        started.set()
        finish.wait(0.5)
        return "latest"

    loading = Thread(target=kept.get, args=(slowly, key, "hint"))
    loading.start()
    started.wait()
    assert kept.get(lambda: "made twice", key) == expected
    finish.set()
    loading.join()
