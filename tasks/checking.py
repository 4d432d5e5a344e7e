"""The checks that come before training: sensor faults, and data in the wrong unit."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

import pandas as pd
from sqlalchemy import Connection

from db import registry
from db.observations import SENSOR_CHECK, TRAINING_CHECK, Finding, record_quality
from db.quarantine import Quarantine, quarantines, real_changes, save_quarantine
from db.registry import ModelRecord
from models.common.checks import WrongUnit, check_new_data
from models.common.folds import excluded
from models.common.quality import sensor_faults
from plant.config import Unit
from plant.errors import InputError
from tasks.mail import note_outcome
from tasks.site import Site
from tasks.units import AnyKind
from templates.sentences import say

RECENT = timedelta(days=7)
STEP = "data checks"


@dataclass(frozen=True)
class Blocked:
    """The new data failed its checks, so the champion stays."""

    site: Site
    champion: ModelRecord
    stretches: list[tuple[WrongUnit, Quarantine]]
    """What tonight's check found, and the whole stretch that it is part of."""

    @property
    def sentence(self) -> str:
        """Returns what was found, and both ways to end the block."""
        return say("data.blocked", champion=self.champion, stretches=self.stretches, local=self.site.plant.local)


def check_data(
    connection: Connection, site: Site, kind: AnyKind, history: Any, signals: pd.DataFrame, champion: ModelRecord | None
) -> Blocked | None:
    """Records sensor faults, sets aside what is in the wrong unit, and returns whether that blocks the retrain."""
    unit = kind.unit
    controls = {name for name, signal in unit.measured.items() if signal.control}
    findings = [
        Finding(SENSOR_CHECK, fault.signal, fault.kind, fault.count, say("data.sensor_fault", fault=fault), fault.since)
        for fault in ([] if signals.empty else sensor_faults(signals, signals.index[-1] - RECENT, controls))
    ]
    stretches = []
    for wrong in _wrong_units(connection, unit, signals, champion.trained_until) if champion else []:
        start = wrong.start - kind.row_span
        values = kind.raw_signals(history).reindex(columns=[wrong.signal])[wrong.signal].loc[start : wrong.end]
        # A signal that is worked out from others, such as the pressure drop, has no stored value to hide.
        low, high = (values.min(), values.max()) if values.count() else (wrong.level, wrong.level)
        whole = save_quarantine(connection, unit, Quarantine(wrong.signal, start, wrong.end, low, high), site.now)
        if not whole.is_real(unit):
            stretches.append((wrong, whole))
            detail = say("data.wrong_unit", wrong=wrong)
            findings.append(
                Finding(TRAINING_CHECK, wrong.signal, "wrong unit", int(values.count()), detail, wrong.start)
            )
    record_quality(connection, unit, findings, site.now)
    blocked = Blocked(site, champion, stretches) if champion and stretches else None
    if champion:
        note_outcome(connection, site, STEP, unit.name, blocked.sentence if blocked else None, daily=True)
    if blocked:
        registry.decide(connection, unit.name, blocked.champion.id, "kept", blocked.sentence, site.now)
    return blocked


def _wrong_units(connection: Connection, unit: Unit, signals: pd.DataFrame, since: datetime) -> list[WrongUnit]:
    """After an accepted change, a stretch must be at odds both with a signal's whole past and with its new level."""
    signals = signals[~excluded(pd.DatetimeIndex(signals.index), unit)]
    found, changes = check_new_data(signals, since), real_changes(connection, unit)
    return [wrong for wrong in found if wrong.signal not in changes] + [
        wrong
        for signal in sorted(changes.keys() & {wrong.signal for wrong in found})
        for wrong in check_new_data(signals.loc[signals.index >= changes[signal], [signal]], since)
    ]


def accept_change(site: Site, unit: Unit, signal: str | None) -> str:
    """Takes a signal's latest hidden stretch as a real change, and returns a sentence that says so."""
    with site.engine.begin() as connection:
        hidden = {stretch.listed_name: stretch for stretch in quarantines(connection, unit, site.now)}
        chosen = [stretch for name, stretch in hidden.items() if signal in (None, name, stretch.signal)]
        if len(chosen) != 1:
            raise InputError(say("data.no_change_to_accept", unit=unit.name, signal=signal, hidden=list(hidden)))
        save_quarantine(connection, unit, replace(chosen[0], accepted_at=site.now), site.now)
        if len(hidden) == 1:
            note_outcome(connection, site, STEP, unit.name, None)
    return say("data.accepted", unit=unit.name, stretch=chosen[0], local=site.plant.local)
