import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from cli.init import init
from plant.errors import InputError
from plant.loading import load_plant
from plant.sources.options import ReadOptions
from plant.sources.reading import read_exports
from plant.sources.vocabulary import recognise

RANDOM = np.random.default_rng(3)
TIMES = pd.date_range("2024-01-01", periods=60, freq="h")


def around(level):
    return (level * RANDOM.uniform(0.98, 1.02, len(TIMES))).round(6)


FURNACE = pd.DataFrame(
    {
        "时间": TIMES,
        "透气性指数": around(17),
        "冷风流量": around(31),
        "热风压力": around(0.41),
        'a "b"\\': around(5),
        "备注": "ok",
    }
)
P_PPM = around(120)
HEATS = pd.DataFrame({"Heat No": range(500, 560), "Tap time": TIMES, "Lime, t": around(6), "Lance height": around(2)})
LAB = pd.DataFrame({"Heat": HEATS["Heat No"], "Time": TIMES + pd.Timedelta("20min"), "P (ppm)": P_PPM, "Mn": around(1)})


@pytest.fixture
def run_init(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("TUYERE_HOME", str(home))
    app = typer.Typer()
    app.command()(init)

    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output, home / "plant.toml"

    return run


def sheet(frame):
    return [list(frame), *frame.to_numpy().tolist()]


FURNACE_FILES = {
    "second sheet of a workbook": {"化验": [["化验时间", "P"], [TIMES[0], 0.15]], "主参数": sheet(FURNACE)},
    "German CSV": "Bericht\n\n" + FURNACE.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False),
    "time, tag, value": FURNACE.melt("时间", var_name="Tag").to_csv(index=False),
    "date and time apart": FURNACE.assign(日期=TIMES.date, 时间=TIMES.time).to_csv(index=False),
}


@pytest.mark.parametrize("content", FURNACE_FILES.values(), ids=FURNACE_FILES)
def test_a_furnace_draft_imports_its_file_unedited(run_init, write, content):
    path = write(content)
    output, plant_file = run_init(path, "--timezone", "Asia/Shanghai", "--name", 'The "works"')
    plant = load_plant(plant_file)
    rows = read_exports([path], plant.unit("BF1"), ReadOptions()).rows
    assert plant.name == 'The "works"'
    assert list(rows) == ["permeability", "blast_flow_nm3_min", "blast_pressure_kpa", "a_b"]
    assert rows.index[0] == pd.Timestamp("2023-12-31 16:00Z")
    np.testing.assert_allclose(rows["blast_pressure_kpa"], FURNACE["热风压力"] * 1000)
    assert "CHECK: the unit could also be 1e3 Nm3/h" in plant_file.read_text()
    assert f"tuyere import BF1 {path}" in output
    assert "shift-report --as-of 2024-01-03T11:00+08:00" in output


def test_heats_and_their_lab_file_make_one_converter_without_later_results(run_init, write):
    heats = HEATS.assign(**{"Check 2": P_PPM + RANDOM.normal(0, 0.3, 60), "Ladle S": around(0.01)})
    paths = [write(LAB.to_csv(index=False)), write(heats.to_csv(index=False))]
    output, plant_file = run_init(*paths)
    rows = read_exports(paths, load_plant(plant_file).unit("BOF1"), ReadOptions()).rows
    assert list(rows.select_dtypes(float)) == ["p_pct", "lime_kg", "lance_height"]
    heats = rows.groupby("heat_id").first()
    assert (heats["lab_at"] - heats["tapped_at"] == pd.Timedelta("20min")).all()
    np.testing.assert_allclose(heats["p_pct"], P_PPM / 10_000)
    assert "'Check 2': it tracks p_pct suspiciously well" in output


def test_a_draft_lists_the_grades_and_categories_that_it_saw(run_init, write):
    heats = HEATS.assign(Grade=["X70", "x70 ", "42CrMo4"] * 20, Team=[1, 2] * 30, Supplier=["North", "South"] * 30)
    output, plant_file = run_init(path := write(heats.to_csv(index=False)))
    assert "X70 (40), 42CrMo4 (20). What are their P limits?" in output
    edited = (
        plant_file.read_text()
        .replace("# X70 = { p_max_pct = 0,", "X70 = { p_max_pct = 0.01,")
        .replace("# supplier", "supplier")
    )
    plant_file.write_text(edited)
    converter = load_plant(plant_file).unit("BOF1")
    assert converter.turndown_limit_ppm("x70") == 100
    assert read_exports([path], converter, ReadOptions()).rows[["crew", "supplier"]].iloc[1].tolist() == ["2", "South"]


@pytest.mark.parametrize(("column", "level"), [("P", 0.089), ("P (%)", 0.089), ("Phosphorus (ppm)", 890)])
def test_the_hot_metals_p_is_not_drafted_as_end_point_p(run_init, write, column, level):
    output, plant_file = run_init(path := write(HEATS.assign(**{column: around(level)}).to_csv(index=False)))
    assert "as high as the hot metal's P" in output
    assert read_exports([path], load_plant(plant_file).unit("BOF1"), ReadOptions()).rows["p_pct"].isna().all()


def test_a_furnaces_further_sheets_are_read_by_time(run_init, write):
    casts = [["化验时间", "P", "SI"], [TIMES[3] + pd.Timedelta("17min"), 0.15, 0.45]]
    path = write({"质量": casts, "主参数": sheet(FURNACE), "温度": [["时间", "铁水温度"], [TIMES[5], 1505]]})
    furnace = load_plant(run_init(path)[1]).unit("BF1")
    rows = read_exports([path], furnace, ReadOptions()).rows
    assert rows["hot_metal_si_pct"].dropna().to_dict() == {pd.Timestamp("2024-01-01 03:17Z"): 0.45}
    assert (rows["hot_metal_temp_c"].max(), rows["permeability"].count(), "p" in rows) == (1505, 60, False)


def test_numbered_files_are_separate_units(run_init, write):
    _, plant_file = run_init(*(write(FURNACE.to_csv(index=False), name) for name in ("bf2_2024", "BF-3")))
    assert list(load_plant(plant_file).units) == ["BF2", "BF3"]


def test_an_existing_plant_file_is_never_lost(run_init, write):
    path = write(FURNACE.to_csv(index=False))
    _, plant_file = run_init(path, "--name", "First")
    with pytest.raises(InputError, match="--force"):
        run_init(path)
    assert 'name = "Second"' in run_init(path, "--name", "Second", "--print")[0]
    run_init(path, "--name", "Third", "--force")
    assert sorted(load_plant(each).name for each in plant_file.parent.glob("*.toml")) == ["First", "Third"]


@pytest.mark.parametrize(
    "signals",
    [None, "", 'p_pct = "转炉终点P"', 'p_pct = { column = "转炉终点P", unit = "fraction" }\nsteel_t = "钢水净重"'],
)
def test_every_fault_of_a_lab_sheet_is_named_at_once(run_init, read, write, signals):
    book = {
        "S": [
            ["炉号", "转炉终点P", "钢水净重", "钒铁", "钒铁"],
            ["B2  ", 0.00024, 80, 0, 1],
            ["B1  ", 0.00018, 81, 2, 0],
        ]
    }
    with pytest.raises(InputError) as error:
        run_init(write(book)) if signals is None else read(book, kind="converter", signals=signals)
    for fault in ("no tap times", "repeated header: '钒铁'", "P as a fraction"):
        assert str(error.value).count(fault) == 1


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("Hot Blast Temp (°C)", ("blast_temp_c", "°C")),
        ("BF2.TopPressure.PV", ("top_pressure_kpa", "")),
        ("blast_pressure_bar", ("blast_pressure_kpa", "bar")),
        ("wind_nm3_h", ("blast_flow_nm3_min", "nm3/h")),
        ("HM Si %", ("hot_metal_si_pct", "")),
        ("Давление дутья, кПа", ("blast_pressure_kpa", "кПа")),
        ("Lime silo level", (None, "")),
    ],
)
def test_headers_are_recognised(header, expected):
    assert recognise(header) == expected
