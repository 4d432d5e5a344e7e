"""How well predictions told the heats that would miss their turndown limit."""

from dataclasses import dataclass

import pandas as pd

FLAG_CHANCE = 0.3
"""A heat is flagged from this chance of exceeding its limit. It is under a half because a miss costs more than a
false flag: the one sends off-grade steel on, the other waits for the lab."""


@dataclass(frozen=True)
class LimitRecord:
    heats: int
    """Those with a lab result and a limit."""
    caught: int
    missed: int
    falsely_flagged: int

    @property
    def off_limit(self) -> int:
        return self.caught + self.missed


def limit_record(rows: pd.DataFrame) -> LimitRecord:
    """Counts from `actual_ppm`, `limit_ppm` and `chance_over_limit`. A heat exactly at its limit meets it."""
    judged = rows[["actual_ppm", "limit_ppm", "chance_over_limit"]].astype(float)
    judged = judged.dropna(subset=["actual_ppm", "limit_ppm"])
    # Percent to ppm leaves rounding dust: 0.0051% is 51.00000000000001 ppm.
    off_limit = judged["actual_ppm"].round(6) > judged["limit_ppm"]
    flagged = judged["chance_over_limit"] >= FLAG_CHANCE
    return LimitRecord(
        heats=len(judged),
        caught=int((off_limit & flagged).sum()),
        missed=int((off_limit & ~flagged).sum()),
        falsely_flagged=int((~off_limit & flagged).sum()),
    )
