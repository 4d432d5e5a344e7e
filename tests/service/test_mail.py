import email
import email.policy
import ssl
from datetime import timedelta

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from db import outbox
from db.outbox import Message
from plant.errors import InputError
from plant.settings import read_settings
from service.alerts import Trouble
from tasks.health import check_health
from tasks.mail import deliver, note_outcome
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


def queue(works, subject="Verdict", addresses=ADDRESSES):
    site = works.site()
    with site.engine.begin() as connection:
        outbox.queue(connection, Message(subject, "shift", site.now, subject, "P₂O₅ 炉", "r.pdf", b"%PDF"), addresses)
    return site


def certified(ca_file):
    """A server's TLS context, signed by a new authority whose certificate goes to `ca_file`."""
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca_file)
    return context


def statuses(works):
    query = "select status from tuyere.report_deliveries where kind <> 'alert' order by recipient"
    return [status for (status,) in works.rows(query)]


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_is_verified_before_the_password_is_sent(empty, server, tmp_path, security):
    context, logins = certified(tmp_path / "ca.pem"), []
    tls = {"tls_context": context} if security == "starttls" else {"ssl_context": context, "auth_require_tls": False}
    mailbox = server(
        security, authenticator=lambda *args: logins.append(args[-1].password) or AuthResult(success=True), **tls
    )
    empty.environment |= {"TUYERE_SMTP_USER": "u", "TUYERE_SMTP_PASSWORD": "secret"}
    assert "CERTIFICATE_VERIFY_FAILED" in deliver(queue(empty, "Verdict\r\nBcc: c@example.com"))[0].sentence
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
    assert "STARTTLS" in deliver(queue(empty))[0].sentence
    assert mailbox.messages == []


def test_a_refused_recipient_is_retried_without_resending_to_the_other(empty, server):
    mailbox = server()
    mailbox.refused[ADDRESSES[0]] = "450 mailbox busy"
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
    # The administrator hears of each recipient who was given up.
    assert [message["To"] for message in mailbox.messages] == (
        ADDRESSES if final == "sent" else ["admin@example.com"] * 2
    )


def test_with_no_server_the_message_is_saved(empty):
    assert "no mail server is set" in deliver(queue(empty))[0].sentence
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


def test_a_wrong_password_is_tried_once_a_run(empty, server, tmp_path):
    context, logins = certified(tmp_path / "ca.pem"), []
    server(
        "starttls",
        tls_context=context,
        authenticator=lambda *args: logins.append(args[1]) or AuthResult(success=False, handled=False),
    )
    empty.environment |= {"TUYERE_SMTP_USER": "u", "TUYERE_SMTP_CA_FILE": str(tmp_path / "ca.pem")}
    assert all("SMTPAuthenticationError" in note.sentence for note in deliver(queue(empty)))
    assert (len(set(logins)), statuses(empty)) == (1, ["pending", "pending"])


def test_a_warning_is_not_sent_once_it_is_out_of_date(empty, server):
    mailbox, site = server(), empty.site()
    with site.engine.begin() as connection:
        outbox.queue(connection, Message("k", "warning", site.now - 5 * HOUR, "Tight", ""), ADDRESSES)
    deliver(site)
    assert (mailbox.messages, statuses(empty)) == ([], ["failed", "failed"])


def test_a_final_refusal_is_not_repeated_and_is_forgotten_once_mail_arrives(empty, server):
    mailbox, control = server(), ["control@example.com"]
    mailbox.refused[control[0]] = "550 no such mailbox"
    deliver(queue(empty, "First", control))
    deliver(empty.site())
    assert empty.rows("select status, attempts from tuyere.report_deliveries where kind = 'shift'") == [("failed", 1)]
    assert "550 no such mailbox" in mailbox.to("admin@example.com")[0].get_content()
    assert "Undelivered to control" in check_health(empty.site()).problems[-1]
    mailbox.refused.clear()
    deliver(queue(empty, "Second", control))
    assert not any("Undelivered" in problem for problem in check_health(empty.site()).problems)


def test_an_address_with_an_umlaut_in_its_domain_needs_no_smtputf8(empty, server):
    mailbox = server(enable_SMTPUTF8=False)
    deliver(queue(empty, addresses=["ops@hüttenwerk.example"]))
    assert [message["To"] for message in mailbox.messages] == ["ops@xn--httenwerk-q9a.example"]


@pytest.mark.parametrize("withheld", ["LOGIN", "PLAIN"])
def test_a_password_need_not_be_ascii(empty, server, tmp_path, withheld):
    server(
        "starttls",
        tls_context=certified(tmp_path / "ca.pem"),
        authenticator=lambda *args: AuthResult(success=args[-1] == (b"u", "Grüße§1".encode()), handled=False),
        auth_exclude_mechanism=[withheld],
    )
    empty.environment |= {"TUYERE_SMTP_USER": "u", "TUYERE_SMTP_CA_FILE": str(tmp_path / "ca.pem")}
    empty.environment["TUYERE_SMTP_PASSWORD"] = "Grüße§2"
    assert not any("Grüße" in delivery.sentence for delivery in deliver(queue(empty)))
    empty.environment["TUYERE_SMTP_PASSWORD"] = "Grüße§1"
    assert [delivery.attempt.status for delivery in deliver(empty.site())] == ["sent", "sent"]


def test_a_ui_login_that_prefect_cannot_compare_is_refused_and_not_quoted(monkeypatch):
    monkeypatch.setenv("TUYERE_UI_AUTH", "tuyere:Grüße")
    with pytest.raises(InputError, match=r"TUYERE_UI_AUTH.*ASCII") as error:
        read_settings()
    assert "Grüße" not in str(error.value)


def test_a_shell_without_the_mail_settings_leaves_email_to_the_service(empty):
    empty.settings().mail_marker.touch()
    assert "the service will send it" in deliver(queue(empty))[0].sentence
    assert statuses(empty) == ["pending", "pending"]


def test_the_supervisors_own_alert_waits_half_an_hour_after_a_refused_login_and_goes_once(empty, server, tmp_path):
    logins, accepts = [], []
    mailbox = server(
        "starttls",
        tls_context=certified(tmp_path / "ca.pem"),
        authenticator=lambda *args: logins.append(minute) or AuthResult(success=bool(accepts), handled=False),
    )
    empty.environment |= {"TUYERE_SMTP_USER": "u", "TUYERE_SMTP_CA_FILE": str(tmp_path / "ca.pem")}
    site, trouble = empty.site(), Trouble(TRAINED_AT)
    for minute in range(180):
        accepts += [True] * (minute == 60)
        trouble.alert("The database is down.", site.settings, site.plant, TRAINED_AT + timedelta(minutes=minute))
    assert sorted(set(logins)) == [5, 35, 65]
    assert [message.get_content().strip() for message in mailbox.messages] == ["The database is down."]
