from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant.config import Plant
from plant.errors import InputError
from plant.shifts import last_month, last_shift, plant_time, shifts_ending

BERLIN = Plant(name="Works", timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("as_of", "hours"), [("2026-03-29 06:00", 7), ("2026-10-25 06:00", 9), ("2026-06-01 13:59", 8)]
)
def test_a_night_shift_lasts_as_long_as_the_clocks_say(as_of, hours):
    shift = last_shift(BERLIN, plant_time(as_of, BERLIN.zone))
    assert (shift.name, shift.hours) == ("C", hours)


def test_a_month_is_finished_at_its_last_midnight():
    month = last_month(BERLIN, plant_time("2026-11-01", BERLIN.zone))
    assert (month.name, month.hours) == ("October 2026", 31 * 24 + 1)
    assert last_month(BERLIN, month.end - timedelta(seconds=1)).name == "September 2026"


@pytest.mark.parametrize("text", ["2026-10-25 02:30", "2026-03-29 02:30"])
def test_a_repeated_or_skipped_time_needs_its_offset(text):
    with pytest.raises(InputError, match="Add its offset"):
        plant_time(text, BERLIN.zone)
    assert plant_time(f"{text}+01:00", BERLIN.zone).hour == 1


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    zone=st.sampled_from(["Europe/Berlin", "America/Santiago", "Asia/Kolkata", "Australia/Lord_Howe"]),
    starts=st.sets(st.times().map(lambda time: time.replace(second=0, microsecond=0, fold=0)), min_size=1, max_size=4),
)
def test_shifts_tile_a_year_without_gap_or_overlap(zone, starts):
    plant = Plant(name="Works", timezone=zone, shifts={str(start): start for start in starts})
    shifts = shifts_ending(plant, datetime(2026, 1, 1, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC))
    assert all(earlier.end == later.start < later.end for earlier, later in pairwise(shifts))
    assert abs(len(shifts) - 365 * len(starts)) <= 1
