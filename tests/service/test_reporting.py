"""Which period a report covers, where it is filed, and who gets it."""

from datetime import date, datetime
from io import BytesIO

import pytest
from pypdf import PdfReader

from plant.errors import InputError
from plant.shifts import plant_time
from tasks.mail import deliver
from tasks.reporting import Sending, check_period, issue_report
from tasks.timetable import as_reported, is_due, named_month, named_shift, note_night_done
from tests.service.works import HOUR, TRAINED_AT, Works


@pytest.fixture
def empty(database_url, tmp_path):
    return Works(tmp_path, database_url)


def last_shift_report(site, *options):
    issued = issue_report(site, "shift", named_shift(site, None, None), *options)
    deliver(site)
    return issued


def test_a_report_is_asked_for_by_day_and_shift_or_by_month(empty):
    site = empty.site()
    local = site.plant.local
    shifts = {
        (date(2026, 1, 3), "early"): ("2026-01-03 06:00", "2026-01-03 14:15"),
        (date(2026, 1, 3), "Night"): ("2026-01-03 22:00", "2026-01-04 06:15"),
        (None, "Late"): ("2026-03-11 14:00", "2026-03-11 22:15"),
        (None, None): ("2026-03-11 22:00", local(site.now)),
    }
    for asked, expected in shifts.items():
        period = named_shift(site, *asked)
        assert (local(period.start), local(as_reported(site, "shift", period).as_of)) == expected
    november = named_month(site, "2025-11")
    assert (november.name, local(as_reported(site, "monthly", november).as_of)) == ("November 2025", "2025-12-01 07:00")
    assert named_shift(site, date(2025, 10, 25), "Night").hours == 9
    with pytest.raises(InputError, match="Early, Late, Night"):
        named_shift(site, date(2026, 1, 3), None)
    with pytest.raises(InputError, match="no report yet"):
        as_reported(site, "monthly", named_month(site, "2026-03"))


def test_a_run_fired_twice_as_the_clocks_go_back_is_done_once(empty):
    empty.edit_plant("[email]", '[schedules]\nnightly = "02:30"\n[email]')
    first, second = (empty.site(datetime.fromisoformat(f"2026-10-25T02:30+0{offset}:00")) for offset in (2, 1))
    assert is_due(first, "nightly")
    note_night_done(first)
    assert not is_due(second, "nightly")
    early, morning = (empty.site(plant_time(f"2026-10-25 06:{minute}", first.plant.zone)) for minute in (14, 15))
    assert (is_due(early, "shift"), is_due(morning, "shift")) == (False, True)
    assert last_shift_report(morning, Sending.SCHEDULED)
    assert not is_due(morning, "shift")
    assert last_shift_report(morning, Sending.SCHEDULED) is None
    assert empty.value("select count(*) from tuyere.report_deliveries") == 1


def test_email_goes_on_schedule_or_when_asked_and_no_pdf_is_overwritten(empty):
    asked = [(Sending.NO,), (Sending.NO, "me@example.com"), (Sending.SCHEDULED,), (Sending.ONCE,), (Sending.AGAIN,)]
    filed = [last_shift_report(empty.site(), *options).filed for options in asked]
    assert [each.path.name.removeprefix("shift-2026-03-11-2200") for each in filed] == [
        ".pdf",
        *(f"-r{revision}.pdf" for revision in (2, 3, 4, 5)),
    ]
    assert [each.path.read_bytes() for each in filed] == [each.report.pdf for each in filed]
    assert "Revision 2" in PdfReader(filed[1].path).pages[0].extract_text()
    sent = (
        "select recipient, substring(subject from 'revision (\\d)') from tuyere.report_deliveries order by created_at"
    )
    assert empty.rows(sent) == [("me@example.com", "2"), ("control@example.com", "3"), ("control@example.com", "5")]


def test_recipients_get_their_own_units_and_that_copy_is_kept_too(works, mailbox):
    works.edit_plant("recipients = [", 'recipients = [{ address = "bof@example.com", units = ["BOF1"] }, ')
    path = last_shift_report(works.site(TRAINED_AT), Sending.SCHEDULED).filed.path
    [own], [whole] = (mailbox.to(f"{name}@example.com") for name in ("bof", "control"))
    assert "BF1" not in own.get_body().get_content() + own["Subject"]
    assert "BF1" in whole.get_body().get_content()
    [extract] = path.parent.glob("extracts/*-for-BOF1.pdf")
    assert [next(each.iter_attachments()).get_content() for each in (own, whole)] == [
        extract.read_bytes(),
        path.read_bytes(),
    ]


def test_the_monthly_email_carries_page_ones_actions(works, mailbox):
    site = works.site(TRAINED_AT)
    issued = issue_report(site, "monthly", named_month(site, None), Sending.NO, "me@example.com")
    deliver(site)
    [message], actions = mailbox.messages, issued.filed.report.actions
    assert actions
    assert all(f"- {action}" in message.get_body().get_content() for action in actions)
    assert len(PdfReader(BytesIO(next(message.iter_attachments()).get_content())).pages) > 1


def test_a_past_period_without_data_is_never_emailed(works):
    site = works.site(as_of=TRAINED_AT + 40 * HOUR)
    check_period(site, named_shift(site, None, None), to_send=False)
    with pytest.raises(InputError, match="Nothing is emailed"):
        check_period(site, named_shift(site, None, None), to_send=True)


def test_the_command_files_a_past_report_silently_and_refuses_a_mistyped_year(served, mailbox):
    printed = served.run("run", "shift-report", "--day", "2026-03-03", "--shift", "Early")
    assert printed.startswith("Shift Early from 2026-03-03 06:00: B")
    assert "Check the year" in served.run("run", "shift-report", "--as-of", "1927-03-03", "--resend", exits=1)
    assert [path.name for path in served.home.glob("reports/*")] == ["shift-2026-03-03-0600.pdf"]
    assert mailbox.messages == []
