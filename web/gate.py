"""What every request passes first: the login and the limit on its body. Every response leaves with the same headers."""

from base64 import b64encode
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from templates.sentences import say

MAX_JSON_BYTES = 20_000
MAX_UPLOAD_BYTES = 2_000_000
"""A campaign of 2,000 heats with every signal is a quarter of this."""
_FORM_BYTES = 10_000
"""Room for the fields and headers that a browser sends beside a file."""
_ONLY_OWN_CONTENT = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'"


class Gate:
    """Stands before the router, so that no path can be left open by mistake."""

    def __init__(self, app: ASGIApp, login: str) -> None:
        self._app, self._credentials = app, b64encode(login.encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic" and compare_digest(credentials.strip().encode(), self._credentials):
            await self._app(scope, _limited(receive, scope["path"], headers), _with_headers(send))
        else:
            challenge = {"WWW-Authenticate": 'Basic realm="tuyere plant page", charset="UTF-8"'}
            await PlainTextResponse(say("web.login"), 401, challenge)(scope, receive, send)


def _limited(receive: Receive, path: str, headers: Headers) -> Receive:
    """Refuses a body by its declared length, or else as soon as too much has arrived."""
    is_upload = path.startswith("/campaign/")
    limit = MAX_UPLOAD_BYTES + _FORM_BYTES if is_upload else MAX_JSON_BYTES
    declared, arrived = int(headers.get("content-length", 0)), 0

    async def limited() -> Message:
        nonlocal arrived
        if declared <= limit:
            message = await receive()
            arrived += len(message.get("body", b""))
            if arrived <= limit:
                return message
        if is_upload:
            raise HTTPException(413, say("web.large_file", limit_bytes=MAX_UPLOAD_BYTES))
        raise HTTPException(413, say("web.large_body", limit_bytes=MAX_JSON_BYTES))

    return limited


def _with_headers(send: Send) -> Send:
    async def with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers["X-Content-Type-Options"] = "nosniff"
            headers["Cache-Control"] = "no-store"
            if headers.get("content-type", "").startswith("text/html"):
                headers["Content-Security-Policy"] = _ONLY_OWN_CONTENT
            elif headers.get("content-type", "").startswith("image/svg"):
                headers["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
        await send(message)

    return with_headers
