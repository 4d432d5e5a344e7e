"""What the models blank, the report names; and sound data has no problem."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from plant.config import Converter, Furnace
from plant.records import Batch
from reports.converter.log import read_heat_log
from reports.data_problems import find_problems
from reports.furnace.log import read_furnace_log
from tasks.units import kind_of

END = datetime(2024, 5, 10, tzinfo=UTC)
TIMES = pd.date_range(end=END - timedelta(hours=1), periods=400, freq="h", unit="us", name="time")


def lively(**levels):
    random = np.random.default_rng(0)
    return pd.DataFrame({name: level * random.normal(1, 0.02, len(TIMES)) for name, level in levels.items()}, TIMES)


@pytest.fixture
def problems(engine):
    def find(unit, rows, read_log):
        with engine.connect() as connection:
            kind_of(unit).store(connection, Batch(rows), END)
            log = read_log(connection, unit, TIMES[0], TIMES[-1], END).during(TIMES[-48], TIMES[-1])
            found = find_problems(connection, log, END)
        return {each.subject: f"{each.what}. {each.detail}" for each in found if each.subject != "Predictions"}

    return find


def test_a_faulty_analyser_is_named_and_a_set_point_is_not(problems):
    unit = Furnace(name="BF1", signals={"co2": "co2"})
    hours = lively(permeability=25, blast_flow_nm3_min=4000, coal_injection_t_h=44, co2=20)
    hours.loc[TIMES[-30:], "coal_injection_t_h"] = 45
    assert problems(unit, hours, read_furnace_log) == {}
    hours.loc[TIMES[-5], "co2"] = -0.23
    found = problems(unit, hours, read_furnace_log)
    assert list(found) == ["co2"] and "−0.23 at 9 May 19:00" in found["co2"]


def test_a_typo_a_heat_without_energy_and_a_blank_are_named(problems):
    unit = Converter(name="BOF1", signals={"energy": "energy"})
    heats = lively(lime_kg=5857, hot_metal_t=160, energy=7, p_pct=0.01).rename_axis("tapped_at").reset_index()
    heats["heat_id"] = "H" + heats.index.astype(str)
    assert problems(unit, heats, read_heat_log) == {}
    heats.loc[390, "lime_kg"], heats.loc[391, "energy"], heats.loc[392, "hot_metal_t"] = 58_570, 0, np.nan
    found = problems(unit, heats, read_heat_log)
    assert "58,570 kg in heat H390" in found["Lime"] and "Left out" in found["Lime"]
    assert "0 in heat H391" in found["energy"]
    assert "Hot metal (1)" in found["Single values"]
