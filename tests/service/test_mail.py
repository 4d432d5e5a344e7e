import email
import email.policy
import ssl
from datetime import datetime

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from db import outbox
from db.outbox import Message
from plant.shifts import plant_time
from tasks.mail import deliver, note_outcome
from tasks.reporting import issue_report
from tasks.timetable import is_due, note_night_done
from tests.service.works import DAY, HOUR, TRAINED_AT, Mailbox, Works

ADDRESSES = ["a@example.com", "b@example.com"]


@pytest.fixture
def empty(database_url, tmp_path):
    return Works(tmp_path, database_url)


@pytest.fixture
def server(empty):
    started = []

    def start(security="none", **options):
        started.append(Mailbox(**options).start())
        empty.environment |= started[-1].environment(security)
        return started[-1]

    yield start
    for mailbox in started:
        mailbox.stop()


def queue(works, subject="Verdict"):
    site = works.site()
    with site.engine.begin() as connection:
        outbox.queue(connection, Message("k", "shift", site.now, subject, "P₂O₅ 炉", "r.pdf", b"%PDF"), ADDRESSES)
    return site


def certified(ca_file):
    """A server's TLS context, signed by a new authority whose certificate goes to `ca_file`."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    return context


def statuses(works):
    return [status for (status,) in works.rows("select status from tuyere.report_deliveries order by recipient")]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_is_verified_before_the_password_is_sent(empty, server, tmp_path, security):
    context, logins = certified(tmp_path / "ca.pem"), []
    tls = {"tls_context": context} if security == "starttls" else {"ssl_context": context, "auth_require_tls": False}
    mailbox = server(
        security, authenticator=lambda *args: logins.append(args[-1].password) or AuthResult(success=True), **tls
    )
    empty.environment |= {"TUYERE_SMTP_USER": "u", "TUYERE_SMTP_PASSWORD": "secret"}
    assert "CERTIFICATE_VERIFY_FAILED" in deliver(queue(empty, "Verdict\r\nBcc: c@example.com"))[0]
    assert (logins, mailbox.messages) == ([], [])

    empty.environment["TUYERE_SMTP_CA_FILE"] = str(tmp_path / "ca.pem")
    deliver(empty.site())
    assert (logins, statuses(empty)) == ([b"secret"] * 2, ["sent", "sent"])
    message = mailbox.messages[0]
    assert (message["Subject"], message["Bcc"]) == ("[Simulated] Simulated Works: Verdict Bcc: c@example.com", None)
    assert message["Date"] and message["Message-ID"]
    assert message.get_body().get_content().strip() == "P₂O₅ 炉"
    assert [part.get_content() for part in message.iter_attachments()] == [b"%PDF"]


def test_a_server_without_tls_gets_nothing_by_default(empty, server):
    mailbox = server("starttls")
    assert "STARTTLS" in deliver(queue(empty))[0]
    assert mailbox.messages == []


def test_a_refused_recipient_is_retried_without_resending_to_the_other(empty, server):
    mailbox = server()
    mailbox.refused.add(ADDRESSES[0])
    deliver(queue(empty))
    assert statuses(empty) == ["pending", "sent"]
    assert "Undelivered to a@example.com" in empty.run("status", exits=1)
    mailbox.refused.clear()
    deliver(empty.site())
    deliver(empty.site())
    assert [len(mailbox.to(address)) for address in ADDRESSES] == [1, 1]


@pytest.mark.parametrize(("outage", "final"), [(HOUR, "sent"), (4 * DAY, "failed")])
def test_an_outage_is_retried_for_three_days(empty, server, outage, final):
    mailbox = server()
    mailbox.stop()
    site = queue(empty)
    deliver(empty.site(site.now + outage))
    mailbox.start()
    deliver(empty.site(site.now + outage))
    assert statuses(empty) == [final, final]
    assert len(mailbox.messages) == (2 if final == "sent" else 0)


def test_with_no_server_the_message_is_saved(empty):
    assert "no mail server is set" in deliver(queue(empty))[0]
    saved = [
        email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in empty.home.rglob("*.eml")
    ]
    assert sorted(message["To"] for message in saved) == ADDRESSES


def test_the_administrator_hears_once_of_each_run_of_failures(empty, server):
    mailbox = server()
    for hours, error in enumerate(["column gone", "column gone", None, "column gone"]):
        site = empty.site(TRAINED_AT + hours * HOUR)
        with site.engine.begin() as connection:
            note_outcome(connection, site, "pull", "BF1", error)
        deliver(site)
    assert len(mailbox.to("admin@example.com")) == 2


def test_a_run_fired_twice_as_the_clocks_go_back_is_done_once(empty):
    empty.edit_plant("[email]", '[schedules]\nnightly = "02:30"\n[email]')
    first, second = (empty.site(datetime.fromisoformat(f"2026-10-25T02:30+0{offset}:00")) for offset in (2, 1))
    assert is_due(first, "nightly")
    note_night_done(first)
    assert not is_due(second, "nightly")
    morning = empty.site(plant_time("2026-10-25 06:15", first.plant.zone))
    assert is_due(morning, "shift")
    issue_report(morning, "shift")
    assert not is_due(morning, "shift")
    issue_report(morning, "shift")
    assert len(statuses(empty)) == 1


def test_recipients_get_their_own_units_and_a_rerun_sends_only_when_asked(works, mailbox):
    works.edit_plant("recipients = [", 'recipients = [{ address = "bof@example.com", units = ["BOF1"] }, ')
    for minutes, resend, expected in [(0, False, 1), (1, False, 1), (2, True, 2)]:
        site = works.site(TRAINED_AT + HOUR / 60 * minutes)
        path, _ = issue_report(site, "shift", resend=resend)
        deliver(site)
        assert [len(mailbox.to(f"{name}@example.com")) for name in ("bof", "control")] == [expected] * 2
    own, whole = (mailbox.to(f"{name}@example.com")[-1] for name in ("bof", "control"))
    assert "BF1" not in own.get_body().get_content() + own["Subject"]
    assert "BF1" in whole.get_body().get_content()
    assert next(whole.iter_attachments()).get_content() == path.read_bytes()


def test_a_wrong_password_is_tried_once_a_run(empty, server, tmp_path):
    context, logins = certified(tmp_path / "ca.pem"), []
    server(
        "starttls",
        tls_context=context,
        authenticator=lambda *args: logins.append(args[1]) or AuthResult(success=False, handled=False),
    )
    empty.environment |= {"TUYERE_SMTP_USER": "u", "TUYERE_SMTP_CA_FILE": str(tmp_path / "ca.pem")}
    assert all("SMTPAuthenticationError" in note for note in deliver(queue(empty)))
    assert (len(set(logins)), statuses(empty)) == (1, ["pending", "pending"])


def test_a_warning_is_not_sent_once_it_is_out_of_date(empty, server):
    mailbox, site = server(), empty.site()
    with site.engine.begin() as connection:
        outbox.queue(connection, Message("k", "warning", site.now - 5 * HOUR, "Tight", ""), ADDRESSES)
    deliver(site)
    assert (mailbox.messages, statuses(empty)) == ([], ["failed", "failed"])
