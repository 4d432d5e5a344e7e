"""However rows arrive, the store ends the same; and an undo restores it."""

import numpy as np
import pandas as pd
import pytest

from plant.errors import InputError
from plant.sources.options import ReadOptions
from tasks.ingest import import_files
from tasks.undo import imports_of, undo_import
from tests.storage.test_heats import heats

PLANT = """
[furnaces.BF1]
[furnaces.BF2]
[converters.BOF1]
[converters.BOF2]
"""


def readings(start="2025-01-01", count=60, seed=0):
    random = np.random.default_rng(seed)
    levels = {"permeability": 25, "blast_flow_nm3_min": 4000, "top_pressure_kpa": 200}
    signals = {name: (level * random.normal(1, 0.02, count)).round(2) for name, level in levels.items()}
    return pd.DataFrame({"time": pd.date_range(start, periods=count, freq="h"), **signals})


def two_years():
    rows = pd.concat([heats("2024-01-01", 15), heats("2025-01-01", 15, seed=1)], ignore_index=True)
    return rows.assign(lab_at=rows["tapped_at"] + pd.Timedelta(minutes=9), grade="X70", crew=list("ABC") * 10)


def contents(works, unit):
    """All that the views show of a unit, but for its name and the numbers of versions."""
    if unit.startswith("BOF"):
        frames = [works.select(f"select * from tuyere.heats where converter = '{unit}' order by tapped_at")]
    else:
        current = "select distinct on (time, signal) time, signal, value from tuyere.furnace_readings"
        frames = [
            works.select(f"{current} where furnace = '{unit}' order by time, signal, version desc"),
            works.select(f"select * from tuyere.furnace_hours where furnace = '{unit}' order by hour"),
        ]
    return [frame.drop(columns=["converter", "furnace", "heat_key", "lab_at"], errors="ignore") for frame in frames]


def assert_same(found, expected):
    for one, other in zip(found, expected, strict=True):
        pd.testing.assert_frame_equal(one, other)


def undo(works, unit, number=None):
    site = works.site
    return " ".join(undo_import(site, site.plant.unit(unit), number))


def pieces(rows, random):
    """Overlapping, shuffled exports. Some lack a signal, some have wrong values, and some are lab results alone."""
    for _ in range(5):
        start = random.integers(len(rows) * 2 // 3)
        piece = rows[start : start + len(rows) // 2].sample(frac=1, random_state=random)
        signal = "lime_kg" if "lime_kg" in rows else "top_pressure_kpa"
        match random.integers(4):
            case 0:
                piece = piece.drop(columns=signal)
            case 1:
                piece = piece.assign(**{signal: piece[signal] + random.integers(1, 9)})
            case 2 if "p_pct" in rows:
                piece = piece[["heat_id", "lab_at", "p_pct"]]
        yield piece


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("kind", "rows"), [("BF", readings()), ("BOF", two_years())], ids=["furnace", "converter"])
def test_undoing_any_import_leaves_what_the_others_alone_would(works, kind, rows, seed):
    works.edit(PLANT)
    random = np.random.default_rng(seed)
    exports = list(pieces(rows, random))
    undone = random.choice(5, 2, replace=False)
    for number, piece in enumerate(exports):
        works.load(f"{kind}1", piece, f"{number}.csv")
        if number not in undone:
            works.load(f"{kind}2", piece)
    for number in undone:
        undo(works, f"{kind}1", number + 1)
    assert_same(contents(works, f"{kind}1"), contents(works, f"{kind}2"))

    # Whatever came before, the right rows then give what they give alone.
    works.load(f"{kind}1", rows)
    for _ in range(3):
        undo(works, f"{kind}2")
    assert all(frame.empty for frame in contents(works, f"{kind}2"))
    works.load(f"{kind}2", rows)
    assert_same(contents(works, f"{kind}1"), contents(works, f"{kind}2"))


def test_an_undo_brings_back_the_very_versions_and_says_what_it_did(works):
    works.edit(PLANT)
    rows = two_years()
    works.load("BOF1", rows[:20], "right.csv")
    versions = "select * from tuyere.heat_values order by heat_key, signal, version"
    before = works.select(versions)
    wrong = rows[15:].assign(p_pct=0.03, grade="X52")
    assert "10 rows added, 5 changed (5 corrected)" in works.load("BOF1", wrong, "wrong.csv")
    assert "repeats import 2" in works.load("BOF1", wrong, "wrong.csv")
    assert "import 2 (wrong.csv) is undone. 10 rows removed, 5 back at earlier values" in undo(works, "BOF1")
    pd.testing.assert_frame_equal(works.select(versions), before)
    assert imports_of(works.site, None).rows["state"].tolist() == ["stored", "undone"]
    with pytest.raises(InputError, match=r"undone already\. These can be undone: 1"):
        undo(works, "BOF1", 2)
    with pytest.raises(InputError, match="BF1 has no import to undo"):
        undo(works, "BF1")


def test_a_file_read_in_the_wrong_zone_is_named_and_then_replaced(works):
    works.edit(PLANT)
    works.load("BF1", readings(), "january.csv")
    works.edit(PLANT, "Asia/Shanghai")
    (note,) = imports_of(works.site, "BF1").notes
    assert "import 1 (january.csv) was read before timezone changed" in note
    assert "replaces import 1" in works.load("BF1", readings(), "january.csv")
    works.load("BF2", readings())
    assert_same(contents(works, "BF1"), contents(works, "BF2"))
    assert not imports_of(works.site, "BF1").notes


def test_heats_that_are_read_again_keep_their_keys(works):
    works.edit(PLANT)
    rows, keys = two_years(), "select heat_key from tuyere.heats order by tapped_at"
    works.load("BOF1", rows[15:], "2025.csv")
    works.load("BOF1", rows[:15], "2024.csv")
    before = works.select(keys)
    works.edit(f'{PLANT}[converters.BOF1.signals]\nlime_kg = {{ column = "lime_kg", unit = "lb" }}')
    site = works.site
    paths = [works.home / "2024.csv", works.home / "2025.csv"]
    import_files(site, site.plant.unit("BOF1"), paths, ReadOptions(), dry_run=False)
    pd.testing.assert_frame_equal(works.select(keys), before)
    lime_kg = works.select("select lime_kg from tuyere.heats order by tapped_at")["lime_kg"]
    np.testing.assert_allclose(lime_kg, 0.45359237 * rows["lime_kg"])
    assert imports_of(works.site, None).rows["state"].tolist() == ["undone", "undone", "stored"]
