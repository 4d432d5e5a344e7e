"""Real processes, killed and starved. After each fault nothing is lost or doubled, and the next run just works."""

import os
import signal
from contextlib import contextmanager

import psutil
import psycopg
import pytest

from service.cluster import find_cluster
from tasks.reporting import Sending, issue_report
from tasks.timetable import named_shift, note_night_done
from tests.conftest import remove_cluster
from tests.service.works import DAY, TRAINED_AT, Works, wait_for

UNSCORED = """
    select (select count(*) from tuyere.furnace_hours h where hour > %s and state = 'running' and permeability > 0
            and not exists (select from tuyere.permeability_predictions where issued_at = h.hour and horizon_h = 1))
         + (select count(*) from tuyere_store.heats h where tapped_at > %s
            and not exists (select from tuyere.phosphorus_predictions p where p.heat_id = h.heat_id))"""
SERVICE_MODELS = "select count(*) from tuyere.models where purpose = 'service' and unit = %s"


@contextmanager
def stuck_at(works, table, *command):
    """Starts a command and holds it in mid-transaction, where it first writes to `table`."""
    with psycopg.connect(works.url) as holder:
        holder.execute(f"lock table tuyere_store.{table} in exclusive mode")
        process = works.start(*command)
        waiting = "select count(*) from pg_locks where not granted and relation = %s::regclass"
        wait_for(lambda: process.poll() is not None or works.value(waiting, f"tuyere_store.{table}"))
        assert process.poll() is None, process.communicate()
        yield process
        holder.close()


def test_a_retrain_killed_while_storing_leaves_the_champion_and_two_at_once_make_one_model(served):
    served.advance()
    before = served.champions()
    with stuck_at(served, "decisions", "run", "retrain", "--unit", "BOF1") as process:
        process.kill()
    assert (served.champions(), served.value(SERVICE_MODELS, "BOF1")) == (before, 1)
    both = [served.start("run", "retrain", "--unit", "BOF1") for _ in range(2)]
    printed = sorted(process.communicate()[0] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert "promoted" in printed[0]
    assert "Nothing has changed" in printed[1]
    assert served.value(SERVICE_MODELS, "BOF1") == 2


def test_a_score_killed_while_storing_loses_no_hour(served):
    served.advance()
    with stuck_at(served, "phosphorus_predictions", "run", "score") as process:
        process.kill()
    assert served.value(UNSCORED, TRAINED_AT, TRAINED_AT) > 0
    served.run("run", "score")
    assert served.value(UNSCORED, TRAINED_AT, TRAINED_AT) == 0
    assert served.value("select count(*) from tuyere.permeability_predictions where not preferred") == 0


def test_a_send_killed_half_way_reaches_everyone_once(served, mailbox):
    served.edit_plant("recipients = [", 'recipients = [{ address = "second@example.com" }, ')
    process = served.start("run", "shift-report", "--send")
    mailbox.before_accepting = lambda: bool(mailbox.messages) and (process.kill() or True)
    assert process.wait(180) == -signal.SIGKILL
    mailbox.before_accepting = None
    served.run("run", "shift-report", "--send")
    assert sorted(message["To"] for message in mailbox.messages) == ["control@example.com", "second@example.com"]


def test_two_missed_days_give_one_retrain_every_hour_scored_and_one_email(served, mailbox):
    last_run = served.advance(TRAINED_AT + DAY)
    issue_report(last_run, "shift", named_shift(last_run, None, None), Sending.SCHEDULED)
    note_night_done(last_run)
    served.rows("delete from tuyere_store.deliveries")
    served.rows("insert into tuyere_store.issued_reports values ('monthly', '2026-03-01 00:00+01', now(), '', '')")
    served.advance()
    for _ in range(2):
        served.run("run", "catch-up")
    assert [served.value(SERVICE_MODELS, unit) for unit in ("BF1", "BOF1")] == [2, 2]
    assert served.value(UNSCORED, TRAINED_AT, TRAINED_AT) == 0
    [report] = [message for message in mailbox.messages if "Shift" in message["Subject"]]
    assert len(list(served.home.glob("reports/shift-*.pdf"))) == 7
    assert "missed 5 earlier reports" in report.get_body().get_content()
    assert "Healthy" in served.run("status")


def test_one_units_failure_does_not_stop_the_other_and_is_emailed_once(served, mailbox):
    served.advance()
    served.edit_plant("[furnaces.BF1]", '[furnaces.BF1]\ntable = "public.gone"')
    for _ in range(2):
        assert "BF1 pull failed" in served.run("run", "score", exits=1)
    assert served.value(UNSCORED, TRAINED_AT, TRAINED_AT) == 0
    [alert] = mailbox.to("admin@example.com")
    assert "public.gone" in alert.get_content()
    assert "public.gone" in served.run("status", exits=1)


def test_a_crash_reaches_the_administrators(served, mailbox):
    served.advance()
    with stuck_at(served, "permeability_predictions", "run", "score") as process:
        process.send_signal(signal.SIGTERM)
        wait_for(lambda: mailbox.messages)
    process.communicate()
    assert "The run crashed" in mailbox.to("admin@example.com")[0].get_content()


@pytest.fixture
def private(tmp_path, prefect):
    works = Works(tmp_path / "a home, with a long name ".ljust(60, "x"), None, dict(prefect))
    yield works
    remove_cluster(works.home)


def test_the_private_database_starts_once_is_durable_and_private_and_survives_kills(private, trained_url):
    both = [
        private.start("sql", "select current_setting('fsync'), current_setting('listen_addresses')") for _ in range(2)
    ]
    assert [process.communicate()[0].splitlines()[1:] for process in both] == [["on,"], ["on,"]]
    cluster = find_cluster(private.home)
    assert [folder.stat().st_mode & 0o077 for folder in (cluster.folder, cluster.socket_folder)] == [0, 0]

    # The documented backup and restore, from the trained database into this one.
    dump = private.home / "tuyere.dump"
    source = Works(private.home / "source", trained_url)
    source.run("backup", dump)
    private.run("restore", dump)
    assert "holds data already" in private.run("restore", dump, exits=1)
    predictions = "select count(*), sum(predicted::numeric), count(actual) from tuyere.permeability_predictions"
    assert private.sql(predictions) == source.sql(predictions)

    direct = Works(private.home, cluster.url, private.environment)
    direct.advance()
    with stuck_at(direct, "permeability_predictions", "run", "score") as process:
        server = psutil.Process(int(cluster.pid_lines[0]))
        for each in [server, *server.children()]:
            os.kill(each.pid, signal.SIGKILL)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 1
    private.run("run", "score")
    assert direct.value(UNSCORED, TRAINED_AT, TRAINED_AT) == 0
    assert "Stopped the database" in private.run("stop")
    assert not cluster.is_running()
