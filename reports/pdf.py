"""Templates to PDF. Importing this module fails with the install command when Pango is missing."""

import os
import sys
from base64 import b64encode
from contextlib import redirect_stdout
from io import StringIO
from math import inf

from jinja2 import Environment, PackageLoader, StrictUndefined

from plant.errors import ServiceError, install_hint
from reports.widths import FULL_MM
from templates.wording import clipped, shortened

if sys.platform == "darwin":
    # Homebrew's folder on Apple silicon is not among those that ctypes searches.
    os.environ.setdefault("DYLD_FALLBACK_LIBRARY_PATH", "/opt/homebrew/lib:/usr/local/lib:/usr/lib")

try:
    # WeasyPrint prints advice of its own before it fails.
    with redirect_stdout(StringIO()):
        from weasyprint import HTML, Document
        from weasyprint.urls import URLFetcher
except OSError as error:
    hint = install_hint(
        apt="libpango-1.0-0 libpangoft2-1.0-0 fonts-dejavu-core fonts-wqy-microhei",
        brew="pango font-dejavu",
    )
    raise ServiceError(f"PDF reports need the Pango library, which did not load. Run `{hint}`.") from error

_templates = Environment(
    loader=PackageLoader("templates", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(FULL_MM=FULL_MM, id=id)
_templates.filters.update(base64=lambda content: b64encode(content).decode(), clipped=clipped, shortened=shortened)


def render_pdf(template: str, most_pages: float = inf, **content: object) -> bytes:
    """Returns the PDF, with its tables shortened where it would otherwise have more than `most_pages`."""
    for room in (1, 0.7, 0.45, 0.2):
        document = lay_out(_templates.get_template(template).render(content, room=room))
        if len(document.pages) <= most_pages:
            break
    pdf: bytes = document.write_pdf()
    return pdf


def lay_out(html: str) -> Document:
    """Returns the pages. It reads no file and no address, only what the HTML itself holds."""
    return HTML(string=html, url_fetcher=URLFetcher(allowed_protocols={"data"})).render()
