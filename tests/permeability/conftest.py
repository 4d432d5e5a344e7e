import pandas as pd
import pytest

from models.common.contracts import silent
from models.permeability import system
from plant.config import Furnace
from simulator.furnace import simulate_furnace

START = pd.Timestamp("2024-01-01", tz="UTC")


@pytest.fixture(scope="session")
def furnace():
    return Furnace(name="BF")


@pytest.fixture(scope="session")
def readings():
    return simulate_furnace(START, START + pd.Timedelta(days=130), seed=3)


@pytest.fixture(scope="session")
def cut(readings):
    """The first hour after seven weeks that has five days on blast on either side, and a calm half day behind it."""
    on_blast = readings["blast_flow_nm3_min"].rolling(240, center=True).min() > 2000
    calm = readings["permeability"].rolling(12).std() < 0.5
    return (on_blast & calm)[START + pd.Timedelta(days=49) :].idxmax()


@pytest.fixture(scope="session")
def searched(readings, furnace, cut):
    return system.search(readings[readings.index < cut], furnace, None, silent)


@pytest.fixture(scope="session")
def trained(readings, furnace, cut, searched):
    return system.train(readings[readings.index < cut], furnace, searched.recipe.dump(), silent)


@pytest.fixture(scope="session")
def backtest(readings, furnace, cut, trained):
    return system.predict(trained.model, readings, furnace, cut)
