"""Small plants written by hand into a real database, and their PDFs read back as text."""

import logging
from dataclasses import dataclass
from datetime import timedelta
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from db import registry
from db.engine import open_database
from db.model_store import Lineage, save_findings, save_model, save_table
from models.common.contracts import Model, Predictions
from models.phosphorus.serving.reasons import Reason
from plant.loading import parse_plant
from plant.records import Batch
from plant.shifts import last_month, last_shift, plant_time
from reports.occasion import Occasion
from tasks.reporting import render
from tasks.units import kind_of


class Printed:
    def __init__(self, report):
        self.headline, self.verdict, self.pdf = report.headline, report.verdict, report.pdf
        self.reader = PdfReader(BytesIO(report.pdf))
        self.pages = [" ".join(page.extract_text().split()) for page in self.reader.pages]
        self.text = " ".join(self.pages)
        assert len(self.headline) < 90
        assert not {"nan", "NaN", "inf", "None.", "NaT"} & set(self.text.replace("(", " ").split())


@dataclass
class Works:
    """Times are given as text, in plant time."""

    connection: object
    plant: object

    def at(self, text):
        return plant_time(text, self.plant.zone)

    def hours(self, until, days=9):
        """A steady furnace whose index swings between 24.9 and 25.1."""
        times = pd.date_range(end=self.at(until), periods=24 * days, freq="h", name="time", unit="us")
        swing = np.sin(np.arange(len(times)))
        return pd.DataFrame({"blast_flow_nm3_min": 4000 + 16 * swing, "pressure_drop_kpa": 160 + 0.001 * swing}, times)

    def store(self, unit, rows, now):
        kind_of(self.plant.unit(unit)).store(self.connection, Batch(rows), self.at(now))

    def tap(self, unit, heats, now):
        """Each heat is (heat_id, tapped_at, grade, P in ppm, lab time)."""
        rows = pd.DataFrame(heats, columns=["heat_id", "tapped_at", "grade", "p_ppm", "lab_at"])
        for name in ("tapped_at", "lab_at"):
            rows[name] = pd.to_datetime([self.at(time) if pd.notna(time) else None for time in rows[name]], utc=True)
        self.store(unit, rows.assign(p_pct=rows.pop("p_ppm").astype(float) / 1e4, end_temp_c=1690.0), now)

    def model(self, unit, known_until, findings=None, **tables):
        moment = self.at(known_until)
        model = Model({"summary": "a test recipe"}, {}, {}, moment - timedelta(days=30), moment, 100)
        lineage = Lineage(
            unit=unit,
            purpose="service",
            created_at=moment,
            known_until=moment,
            history_rows=100,
            data_hash="",
            settings_hash="",
            search_model_id=None,
            search_reason="It won.",
        )
        model_id = save_model(self.connection, model, lineage)
        registry.decide(self.connection, unit, model_id, "promoted", "First model.", moment)
        save_findings(self.connection, model_id, findings or {})
        for name, rows in tables.items():
            save_table(self.connection, name, model_id, pd.DataFrame(rows))
        return model_id

    def forecast(self, unit, model_id, times, warnings=()):
        """Forecasts 25 at every horizon. Each warning is (time, kind, chance, message)."""
        rows = pd.MultiIndex.from_product([times, [1, 2, 4, 8]], names=["issued_at", "horizon_h"]).to_frame(index=False)
        rows = rows.assign(target_time=rows["issued_at"] + pd.to_timedelta(rows["horizon_h"], "h"), predicted=25.0)
        rows = rows.assign(lower=24.8, upper=25.2, baseline=25.3, band_low=24.7, band_high=25.3)
        rows = rows.assign(chance_low=0.02, chance_high=0.02)
        raised = [(self.at(time), *rest) for time, *rest in warnings]
        raised = pd.DataFrame(raised, columns=["issued_at", "kind", "chance", "message"])
        predictions = Predictions(rows, pd.DataFrame({"base": rows["predicted"]}), raised)
        kind_of(self.plant.unit(unit)).store_predictions(self.connection, predictions, model_id)

    def predict(self, unit, model_id, heats, live=False):
        """Each heat is (heat_id, tapped_at, predicted ppm, chance over its limit). End temperature adds 30 ppm."""
        rows = pd.DataFrame(heats, columns=["heat_id", "tapped_at", "predicted_ppm", "chance_over_limit"])
        rows = rows.assign(tapped_at=rows["tapped_at"].map(self.at), regime="LP", baseline_ppm=120.0, limit_ppm=150.0)
        rows = rows.assign(lower_ppm=rows["predicted_ppm"] - 20, upper_ppm=rows["predicted_ppm"] + 20)
        shap = pd.DataFrame({"base": rows["predicted_ppm"] - 30, "end_temp_c": 30.0})
        predictions = Predictions(
            rows.assign(unfamiliar=False, reasons=[[Reason("end_temp_c", 30, 1690, 1650)]] * len(rows)), shap
        )
        live_from = rows["tapped_at"].min() if live else None
        kind_of(self.plant.unit(unit)).store_predictions(self.connection, predictions, model_id, live_from=live_from)

    def shift(self, as_of):
        return self._print("shift", last_shift, as_of)

    def month(self, as_of):
        return self._print("monthly", last_month, as_of)

    def _print(self, report, period, as_of):
        moment = self.at(as_of)
        units = list(self.plant.units.values())
        return Printed(render(report, Occasion(self.connection, self.plant, period(self.plant, moment), moment), units))


@pytest.fixture(scope="session")
def report_engine(new_database):
    engine = open_database(new_database())
    yield engine
    engine.dispose()


@pytest.fixture
def works(report_engine, caplog):
    """Makes a plant from the body of a plant file. What it stores is rolled back."""
    with report_engine.connect() as connection:
        yield lambda body: Works(connection, parse_plant(f'name = "Test Works"\ntimezone = "Europe/Berlin"\n{body}'))
    # WeasyPrint only logs a missing glyph, a picture that it cannot draw and CSS that it does not know.
    complaints = [each for each in caplog.get_records("call") if each.name == "weasyprint"]
    assert [each.getMessage() for each in complaints if each.levelno >= logging.WARNING] == []


@pytest.fixture(scope="session")
def printed():
    return Printed


@pytest.fixture(scope="session")
def window():
    """A row of the windows table."""

    def row(signal, label, low, high, regime="LP", **others):
        return {
            **{"regime": regime, "signal": signal, "label": label, "signal_unit": "", "low": low, "high": high},
            **{"effect": -9.0, "effect_low": -12.0, "effect_high": -6.0, "effect_unit": "ppm", "support": 300},
            **{"condition": "", "is_advice": True, "provisional": False, "priority": 1, "cost": "heat"},
            "text": f"Keep {label} at {low}–{high}.",
            **others,
        }

    return row
