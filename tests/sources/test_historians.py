"""The same readings, in the shapes in which historians export them. One flow reading is marked as bad."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from plant.errors import InputError
from plant.loading import parse_plant
from plant.sources.drafting import draft_plant
from plant.sources.options import ReadOptions
from plant.sources.reading import open_grids, read_exports

RANDOM = np.random.default_rng(5)
TIMES = pd.date_range("2024-05-13", periods=30, freq="h")
WIDE = pd.DataFrame(
    {
        "Time": TIMES,
        "Blast flow": RANDOM.normal(5600, 20, 30).round(1),
        "Blast temperature": RANDOM.integers(1170, 1190, 30),
    }
)
IS_BAD = WIDE.index == 7
SPOILT = WIDE.assign(**{"Blast flow": WIDE["Blast flow"].mask(IS_BAD, 1234)})
TALL = SPOILT.melt("Time", var_name="Tag", value_name="Value")
CLEAN = TALL[TALL.index != 7]
GAPPED = WIDE.assign(**{"Blast flow": WIDE["Blast flow"].mask(IS_BAD)})


def marked(column, good, bad, frame=TALL):
    return frame.assign(**{column: np.where(frame.index == 7, bad, good)})


def blocks(*names):
    """Each tag beside its own times, which for the second run backwards."""
    first, second = GAPPED[["Time", "Blast flow"]].dropna(), WIDE[["Time", "Blast temperature"]][::-1]
    return pd.concat([each.reset_index(drop=True) for each in (first, second)], axis=1).set_axis(names, axis=1)


SHAPES = {
    "words": marked("Quality", "Good", "Comm Failure"),
    "words under any name": marked("X", "Good", "Scan Off"),
    "OPC codes": marked("OPCQuality", 192, 24),
    "OPC UA codes": marked("StatusCode", "0x00000000", "0x80310000"),
    "validity": marked("IsValid", True, False),
    "doubt": marked("Questionable", False, True),
    "a plant's own codes": marked("Status", 1, 9),
    "a status for each column": marked("Blast flow_Q", 0, 2, SPOILT).assign(**{"Blast temperature_Q": 0}),
    "a quality after each column": marked("Q1", "OK", "Failed", SPOILT)
    .assign(Q2="OK")
    .iloc[:, [0, 1, 3, 2, 4]]
    .set_axis(["Time", "Blast flow", "Quality", "Blast temperature", "Quality"], axis=1),
    "a state in words": marked("Zustand", "OK", "Bad"),
    "a prefix": marked("Q_Blast flow", 192, 0, SPOILT),
    "a bracket": marked("Blast flow (quality)", 192, 0, SPOILT),
    "a flag": marked("Blast flow OK", 1, 0, SPOILT),
    "Unix time": CLEAN.assign(Time=CLEAN["Time"].astype("datetime64[ms]").astype(int) - 7_200_000).set_axis(
        ["epoch_ms", "metric", "v"], axis=1
    ),
    "a tag spelt in two ways": CLEAN.assign(Tag=CLEAN["Tag"].mask(CLEAN.index == 3, "blast\u00a0flow")),
    "tall under unknown names": CLEAN.set_axis(["Wann", "Kennung", "Zahl"], axis=1),
    "tall with tag numbers and units": CLEAN.assign(
        Kind=(CLEAN["Tag"] == "Blast flow") * 1, UOM=CLEAN["Tag"].map({"Blast flow": "Nm3/min"})
    ),
    "split values": CLEAN[["Time", "Tag"]].assign(
        int_value=CLEAN["Value"].where(CLEAN["Tag"] != "Blast flow"),
        real_value=CLEAN["Value"].where(CLEAN["Tag"] == "Blast flow"),
    ),
    "least, mean and most": CLEAN[["Time", "Tag"]].assign(MinValue=1, AvgValue=CLEAN["Value"], MaxValue=9000),
    "a time for each tag": blocks("Time", "Blast flow", "Time", "Blast temperature"),
    "times named for their tags": blocks(
        "Blast flow Time", "Blast flow ValueY", "Blast temperature Time", "Blast temperature ValueY"
    ),
    "tags above their times": blocks("Blast flow", "", "Blast temperature", ""),
    "tags above blocks": "Blast flow,,Blast temperature,\n"
    + blocks("Time", "Value", "Time", "Value").to_csv(index=False),
    "UTC in the header": GAPPED.assign(Time=TIMES - pd.Timedelta("2h")).rename(columns={"Time": "timestamp_utc"}),
    "an offset in the header": GAPPED.assign(Time=TIMES + pd.Timedelta("6h")).rename(columns={"Time": "Time (GMT+8)"}),
    "a zone in the title": "Time zone: Asia/Tokyo\n"
    + GAPPED.assign(Time=TIMES + pd.Timedelta("7h")).to_csv(index=False),
    "the plant's own zone": GAPPED.rename(columns={"Time": "Zeit (MEZ)"}),
    "a column of offsets": GAPPED.assign(Time=TIMES - pd.Timedelta("1h"), **{"UTC offset": "+01:00"}),
    "a row from the future": pd.concat([GAPPED, GAPPED[:1].assign(Time=pd.Timestamp("2096-02-07"))]),
}


def text(shape):
    return shape if isinstance(shape, str) else shape.to_csv(index=False)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_a_draft_reads_the_good_readings_and_nothing_else(write, shape):
    path = write(text(shape))
    draft = draft_plant({"file": open_grids(path, ReadOptions())}, "Works", "Europe/Berlin", ReadOptions())
    rows = read_exports([path], parse_plant(draft.text).unit("BF1"), ReadOptions()).rows
    assert list(rows) == ["blast_flow_nm3_min", "blast_temp_c"]
    assert rows.index.equals(TIMES.tz_localize("Europe/Berlin").tz_convert("UTC"))
    np.testing.assert_array_equal(rows, GAPPED.iloc[:, 1:])


SIGNALS = 'blast_flow_nm3_min = "Blast flow"\nblast_temp_c = "Blast temperature"'
UNCLEAR = {
    "codes": (marked("Status", 1, 9), "'Status'.*quality = ", "quality.Status = 1"),
    "codes under any name": (marked("Kz", 1, 9), "'Kz'.*quality = ", "quality.Kz = [1]"),
    "a status of the plant": (marked("Status", 1, 0, GAPPED), "ignored_columns", 'ignored_columns = "Status"'),
    "two values": (
        CLEAN.rename(columns={"Value": "Value B"}).assign(ValueA=3),
        "value_column",
        'value_column = "Value B"',
    ),
    "a foreign zone": (
        GAPPED.rename(columns={"Time": "Time (EST)"}),
        "EST.*source_timezone",
        'source_timezone = "UTC"',
    ),
}


@pytest.mark.parametrize(("shape", "message", "key"), UNCLEAR.values(), ids=UNCLEAR)
def test_what_the_data_cannot_tell_is_settled_by_the_key_that_the_error_names(read, shape, message, key):
    with pytest.raises(InputError, match=message):
        read(text(shape), signals=SIGNALS)
    np.testing.assert_array_equal(read(text(shape), signals=SIGNALS, settings=key).rows, GAPPED.iloc[:, 1:])


def test_a_tag_logged_at_its_own_times_is_still_checked_for_its_unit(read):
    rows = "2024-05-13 10:00,blast_flow_nm3_min,5600\n2024-05-13 10:07,blast_pressure_kpa,3.9\n"
    with pytest.raises(InputError, match='unit = "bar"'):
        read("time,tag,value\n" + rows)


def test_a_sheet_that_only_looks_tall_does_not_stop_the_others(read):
    casts = [["time", "Temperature", "Tap hole"], [datetime(2024, 5, 13, 10), 1505, "TH1"]]
    batch = read({"Casts": casts, "Hours": [["time", "permeability"], [datetime(2024, 5, 13, 10), 17]]})
    assert (batch.rows["permeability"].tolist(), [each.reason[:23] for each in batch.remarks]) == (
        [17],
        ["sheet Casts is not read"],
    )


@pytest.mark.parametrize("seed", range(5))
def test_values_logged_on_change_come_the_same_however_they_are_ordered_repeated_or_split(read, seed):
    random = np.random.default_rng(seed)
    logged = CLEAN.assign(Time=TIMES[0] + pd.to_timedelta(random.choice(86_400, len(CLEAN), replace=False), "s"))
    mixed = logged.iloc[random.permutation([*range(len(logged)), *random.choice(len(logged), 20)])]
    cut = random.integers(1, len(mixed))
    expected = logged.pivot(index="Time", columns="Tag", values="Value").tz_localize("UTC")
    rows = read(text(mixed[:cut]), text(mixed[cut:]), signals=SIGNALS).rows
    assert rows.index.equals(expected.index)
    np.testing.assert_array_equal(rows, expected)


def opened_in_excel(days, text_format):
    """Excel in another locale takes the day for the month wherever it can, and leaves the other dates as text."""
    times = [day + pd.Timedelta(hours=hour) for day in days for hour in range(24)]
    cells = [datetime(at.year, at.day, at.month, at.hour) if at.day <= 12 else at.strftime(text_format) for at in times]
    return {"Data": [["time", "permeability"], *([cell, 17] for cell in cells)]}


@pytest.mark.parametrize("text_format", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_dates_that_excel_half_swapped_are_swapped_back(read, text_format):
    days = pd.date_range("2024-03-10", "2024-04-02")
    assert read(opened_in_excel(days, text_format)).rows.index.equals(
        pd.date_range(days[0], periods=24 * 24, freq="h", tz="UTC")
    )


def test_dates_that_excel_wholly_swapped_are_refused(read):
    with pytest.raises(InputError, match="takes the days for months"):
        read(opened_in_excel(pd.date_range("2024-03-04", periods=4), ""))
