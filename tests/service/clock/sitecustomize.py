"""Sets back the clock of every tuyere process that a test starts. Python imports this file by itself."""

import os
from datetime import UTC, datetime, timedelta

from plant import clock

BEHIND = timedelta(seconds=float(os.environ["CLOCK_BEHIND_S"]))
clock.now = lambda: datetime.now(UTC) - BEHIND
