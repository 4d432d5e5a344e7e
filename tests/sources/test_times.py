import pandas as pd
import pytest

from plant.errors import InputError


def readings(*times):
    return "time;permeability\n" + "".join(f"{time};{number}\n" for number, time in enumerate(times, 1))


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31T14:00:00.000",
        "2024/1/31 14:00",
        "31/01/2024 14:00",
        "1/31/2024 2:00:00 PM",
        "31.01.2024 14:00",
        "31-Jan-24 14:00:00",
        "Wed, January 31, 2024 2:00 pm",
        "2024年1月31日 14时00分",
        "2024/1/31 下午2:00",
        "20240131140000",
        "2024013114",
        "2024-01-31T14",
        '"31.01.2024\n14:00"',
        "45322.5833",
        "45322,583333",
        "2024-01-31T13:00:00Z",
        "2024-01-31 18:30+0530",
        "2024-01-31 08:00:00 -05:00",
        "1706706000",
        "1706706000000",
    ],
)
def test_spellings_of_one_instant(read, written):
    assert read(readings(written), zone="Europe/Berlin").rows.index.tolist() == [pd.Timestamp("2024-01-31 13:00Z")]


DATES = {
    "another row puts the day first": (["01/02/2024 10:00", "13/02/2024 10:00"], {}, "2024-02-01 10:00"),
    "another row puts the month first": (["01/02/2024 10:00", "01/13/2024 10:00"], {}, "2024-01-02 10:00"),
    "the option": (["01/02/2024 10:00"], {"date_order": "mdy"}, "2024-01-02 10:00"),
    "dots": (["01.02.2024 10:00"], {}, "2024-02-01 10:00"),
    "short years": (["12/02/24 10:00", "13/02/24 10:00"], {}, "2024-02-12 10:00"),
    "24:00": (["2024-01-31 24:00"], {}, "2024-02-01 00:00"),
    "12 AM": (["1/31/2024 12:00 AM"], {}, "2024-01-31 00:00"),
    "midnight as a bare date": (["31/01/2024", "31/01/2024 01:00"], {}, "2024-01-31 00:00"),
}


@pytest.mark.parametrize(("times", "options", "first"), DATES.values(), ids=DATES)
def test_dates(read, times, options, first):
    assert read(readings(*times), **options).rows.index[0] == pd.Timestamp(first, tz="UTC")


UNCLEAR = {
    "day or month": (["01/02/2024 10:00", "02/02/2024 10:00"], {}, "'01/02/2024' in row 2.*--date-order"),
    "both orders": (["13/02/2024 10:00", "02/14/2024 10:00"], {}, "row 2 has the day first.*row 3 the month"),
    "against the option": (["13/02/2024 10:00"], {"date_order": "mdy"}, "does not fit the date order mdy"),
    "year first or last": (["23/02/09 10:00", "23/02/10 10:00"], {}, "year first or last"),
    "no times at all": (["week 5", "week 6"], {}, "'week 5' in row 2 is not a time"),
}


@pytest.mark.parametrize(("times", "options", "message"), UNCLEAR.values(), ids=UNCLEAR)
def test_unclear_dates_are_never_guessed(read, times, options, message):
    with pytest.raises(InputError, match=message):
        read(readings(*times), **options)


@pytest.mark.parametrize(
    "zone_and_night", ["Europe/Berlin 2024-10-27", "America/Chicago 2024-11-03", "Europe/Dublin 2024-10-27"]
)
@pytest.mark.parametrize("step", ["h", "20min"])
@pytest.mark.parametrize("form", ["oldest first", "newest first", "sorted by the clock", "tags"])
def test_both_repeated_autumn_hours_survive(read, zone_and_night, step, form):
    zone, night = zone_and_night.split()
    instants = pd.date_range(pd.Timestamp(night, tz=zone), periods=15, freq=step)
    frame = pd.DataFrame({"time": instants.tz_localize(None), "permeability": range(1, 16)})
    written = {
        "oldest first": frame,
        "newest first": frame[::-1],
        "sorted by the clock": frame.sort_values("time", kind="stable"),
        "tags": frame.assign(top_temp_c=100).melt("time", var_name="tag"),
    }[form]
    rows = read(written.to_csv(index=False), zone=zone).rows
    assert rows["permeability"].to_dict() == dict(zip(instants.tz_convert("UTC"), range(1, 16), strict=True))


def test_files_cut_between_the_repeated_hours_join_up(read):
    before, after = readings("2024-10-27 01:00", "2024-10-27 02:00"), readings("2024-10-27 02:00", "2024-10-27 03:00")
    assert read(before, after, zone="Europe/Berlin").rows.index.hour.tolist() == [23, 0, 1, 2]


def test_rows_without_a_real_time_are_set_aside(read):
    times = readings("2024-03-31 01:00", "2024-03-31 02:00", "2024-03-31 03:00", "1970-01-01 00:00", "")
    batch = read(times, zone="Europe/Berlin")
    assert batch.rows["permeability"].tolist() == [1, 3]
    assert sorted(each.rows for each in batch.remarks if each.rows_set_aside) == [(3,), (5,), (6,)]


def test_milliseconds_do_not_move_a_reading_into_the_next_hour(read):
    clocks = ["10:00:00.003", "10:59:59.997", "11:30:00.250"]
    rows = read("time,permeability\n" + "".join(f"2024-01-01 {clock},17\n" for clock in clocks)).rows
    assert [f"{time:%H:%M:%S.%f}"[:-3] for time in rows.index] == ["10:00:00.000", "11:00:00.000", "11:30:00.250"]


@pytest.mark.parametrize(("clock", "remarked"), [("", True), (" 10:00", False)])
def test_tap_times_without_a_time_of_day_are_remarked(read, clock, remarked):
    batch = read(f"heat_id,tapped_at,p_pct\n1,2024-01-01,0.01\n2,2024-01-02{clock},0.02\n", kind="converter")
    assert any("midnight" in remark.reason for remark in batch.remarks) == remarked
