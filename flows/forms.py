"""The fields that the flows' forms in the Prefect UI share."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

AsOf = Annotated[
    datetime | None,
    Field(description="Hide what was known later. Empty means now. A past time never changes the champion."),
]
UnitName = Annotated[str | None, Field(description="A unit's name in the plant file. Empty means all.")]
Resend = Annotated[bool, Field(description="Email the report even if this period was reported before.")]
OnlyIfDue = Annotated[
    bool,
    Field(description="Do nothing if the database shows this as done. Scheduled runs set it."),
]
