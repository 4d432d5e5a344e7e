"""Hands email to the mail server, and tells a refusal that may pass from one that will not."""

import base64
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.message import EmailMessage

from db.outbox import Status
from plant.settings import Settings

# RFC 4954: these 5xx replies ask for a login or for TLS. The message is sound, and goes once the settings are mended.
LOGIN_REPLIES = (530, 534, 535, 538)
ACCEPTED_LOGIN = 235
CHALLENGE = 334


@dataclass(frozen=True)
class Attempt:
    status: Status
    detail: str = ""
    """The server's refusal, or where the message was saved."""


@dataclass
class Sender:
    """Serves one round of deliveries. After a failure to connect or log in, it tries no more in that round."""

    settings: Settings
    outage: Attempt | None = None

    def send(self, email: EmailMessage) -> Attempt:
        """Returns how it went, and raises nothing."""
        # Every further message would wait for its time-out too, or repeat a login until the account locks.
        if self.outage is None:
            try:
                with _session(self.settings) as session:
                    return _hand_over(session, email)
            except (OSError, ValueError) as error:
                self.outage = Attempt("pending", f"{type(error).__name__}: {error}")
        return self.outage


def _hand_over(session: smtplib.SMTP, email: EmailMessage) -> Attempt:
    reply: bytes | str
    try:
        session.send_message(email)
    except smtplib.SMTPRecipientsRefused as refusal:
        [(code, reply)] = refusal.recipients.values()
    except smtplib.SMTPResponseException as refusal:
        code, reply = refusal.smtp_code, refusal.smtp_error
    except smtplib.SMTPNotSupportedError:
        return Attempt("failed", "the server takes only ASCII before the @ of an address")
    else:
        return Attempt("sent")
    # RFC 5321, 4.2.1: a 5xx reply is final, and the request is not to be repeated.
    is_final = code >= 500 and code not in LOGIN_REPLIES
    words = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return Attempt("failed" if is_final else "pending", f"the server said: {code} {words}")


@contextmanager
def _session(settings: Settings) -> Iterator[smtplib.SMTP]:
    """Connected and logged in, with the server's certificate verified."""
    if settings.smtp_user and settings.smtp_security == "none":
        raise smtplib.SMTPException(
            "the password would travel unencrypted; set TUYERE_SMTP_SECURITY to starttls or tls"
        )
    trust = ssl.create_default_context(cafile=settings.smtp_ca_file)
    address = (settings.smtp_host or "", settings.smtp_port)
    if settings.smtp_security == "tls":
        opened: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=settings.smtp_timeout_s, context=trust)
    else:
        opened = smtplib.SMTP(*address, timeout=settings.smtp_timeout_s)
    with closing(opened) as session:
        if settings.smtp_security == "starttls":
            session.starttls(context=trust)
        if settings.smtp_user:
            _log_in(
                session, settings.smtp_user, settings.smtp_password.get_secret_value() if settings.smtp_password else ""
            )
        yield session
        # What the server accepted stays accepted, however the goodbye goes.
        with suppress(OSError):
            session.quit()


def _log_in(session: smtplib.SMTP, user: str, password: str) -> None:
    if (user + password).isascii():
        session.login(user, password)
        return
    # smtplib encodes a login as ASCII, though RFC 4616 asks for UTF-8.
    session.ehlo_or_helo_if_needed()
    offers_plain = "PLAIN" in session.esmtp_features.get("auth", "").upper().split()
    mechanism, answers = ("PLAIN", [f"\0{user}\0{password}"]) if offers_plain else ("LOGIN", [user, password])
    code, reply = session.docmd("AUTH", mechanism)
    while code == CHALLENGE and answers:
        code, reply = session.docmd(base64.b64encode(answers.pop(0).encode(errors="surrogateescape")).decode())
    if code != ACCEPTED_LOGIN:
        raise smtplib.SMTPAuthenticationError(code, reply)
