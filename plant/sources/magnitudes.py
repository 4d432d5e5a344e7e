"""Converts declared units, and tells a column in the wrong unit from a stopped furnace or a bad reading."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from plant.catalogue import PER_TONNE, Signal
from plant.config import Unit
from plant.sources.cells import Floats, Integers, Mask, Notes
from plant.sources.numbers import OTHER_MARK
from plant.sources.vocabulary import plain, split_unit
from plant.units import Conversion, conversion, declared_conversion, fitting_units, is_per_tonne

GAUGES = ("blast_flow_nm3_min", "blast_pressure_kpa", "pressure_drop_kpa", "top_pressure_kpa")
"""They all fall to nothing when a furnace stops, and so look like readings in a larger unit."""
_OPTIONAL_ADDITIONS = {name for name in PER_TONNE if name.endswith("_kg")} - {"lime_kg", "slag_kg"}
_IDLE_SCALE_KG = 10
_MOST_END_POINT_P_PCT = 0.05
"""Steel standards allow 0.045% at most, while hot metal has 0.06% or more."""
_END_POINT = re.compile(r"end|final|tap|turn|steel|stahl|终点|钢", re.IGNORECASE)


@dataclass
class Measured:
    """One signal's numbers, their rows, and the place of each among the distinct times or heats."""

    column: str
    stated_unit: str
    values: Floats
    rows: Integers
    places: Integers
    above: Mask


def usual_value(values: Floats) -> float:
    """Returns the median, leaving out zeros, which look the same in any unit."""
    given = values[(values != 0) & ~np.isnan(values)]
    return float(np.median(given[:: len(given) // 50_000 + 1])) if len(given) else np.nan


def unit_phrase(unit: str) -> str:
    """Returns "in kPa" or "as a fraction"."""
    return "as a fraction" if unit == "fraction" else f"in {unit}"


def mark_by_size(digits: str, name: str, column: str, unit: Unit) -> str | None:
    """Returns the decimal mark that a number's size proves: a temperature of 1,315 makes no sense as 1.315."""
    signal, to, small = unit.catalogue[name], _declared(unit, name, column), float(digits.replace(",", "."))
    only_large = _is_typical(small * 1000, to, signal) and not _is_typical(small, to, signal)
    return OTHER_MARK[digits[-4]] if only_large and not fitting_units(small, signal) else None


def convert_and_check(
    signals: dict[str, Measured], size: int, unit: Unit, notes: Notes, excerpt: bool
) -> dict[str, str]:
    """Puts the values in stored units and blanks the impossible ones. Returns the problem of each wrong column.

    An `excerpt` is a few days of a feed, which may well be all stoppage or hold a dead sensor.
    """
    known = {name: measured for name, measured in signals.items() if name in unit.catalogue}
    declared = {name: _declared(unit, name, measured.column) for name, measured in known.items()}
    for name, to in declared.items():
        if to != Conversion():
            # Rounding keeps 0.41 MPa from becoming 409.99999999999994 kPa.
            known[name].values = np.round(known[name].values * to.factor + to.offset, 10)
    running = _running(known, size, unit)
    problems = {}
    for name, measured in known.items():
        signal, values = unit.catalogue[name], measured.values
        if name in GAUGES and running.any():
            values = values[running[measured.places]]
        elif name in GAUGES and (excerpt or _stopped_throughout(known, unit)):
            values = values[values > signal.typical[0]]
        if excerpt and len(pd.unique(values[~np.isnan(values)])) < 3:
            values = values[:0]
        usual, column = usual_value(values), measured.column
        in_stored_unit = {declared[name], conversion(measured.stated_unit, signal)} <= {None, Conversion()}
        if in_stored_unit and _is_idle_scale(values, signal):
            _keep_or_blank_idle(measured, signal, unit, notes)
        elif problem := _wrong_unit(measured, usual, signal, declared[name], unit):
            problems[name] = problem
        elif name == "p_pct" and not _is_listed(unit, name, column) and is_hot_metal_p(column, usual):
            problems[name] = (
                f"Column {column!r} has the level of the hot metal's P (median {usual:.3g}%). Under "
                f'[{unit.heading}.signals], write hot_metal_p_pct = "{column}", or p_pct if it is end-point P.'
            )
    for name in [name for name in signals if name not in problems]:
        _blank_impossible(signals[name], unit.measured[name], running, notes)
    return problems


def is_hot_metal_p(column: str, usual_pct: float) -> bool:
    """Returns whether a column that is called just P has a level at which no shop ends its blows."""
    return usual_pct > _MOST_END_POINT_P_PCT and column != "p_pct" and not _END_POINT.search(column)


def reads_nothing(values: Floats, signal: Signal) -> bool:
    """Returns whether an addition's scale only flickers between 0 and a few whole kilograms, as an unused one does."""
    given = values[~np.isnan(values)]
    return _is_idle_scale(given, signal) and bool((given == given.round()).all())


def _is_idle_scale(values: Floats, signal: Signal) -> bool:
    if signal.name not in _OPTIONAL_ADDITIONS or not (given := values[~np.isnan(values)]).any():
        return False
    return bool(np.quantile(given, 0.9) <= _IDLE_SCALE_KG and given.min() <= max(np.quantile(given, 0.9) / 4, 0))


def _keep_or_blank_idle(measured: Measured, signal: Signal, unit: Unit, notes: Notes) -> None:
    """Decimals could also be tonnes, so they are only kept where the plant file says kilograms."""
    source = unit.signals.get(signal.name)
    reason = f"column {measured.column!r} reads only a few kg, as an unused scale does"
    few_kg = (measured.values != 0) & (measured.values < signal.typical[0])
    if not reads_nothing(measured.values, signal) and not (source and source.unit):
        measured.values[measured.values < signal.typical[0]] = np.nan
        reason += f", and is set aside; to have it read, declare its unit under signals.{signal.name}"
    notes.count(measured.rows[few_kg], reason, signal.name)


def _is_listed(unit: Unit, name: str, column: str) -> bool:
    source = unit.signals.get(name)
    return source is not None and plain(source.column) in (plain(column), plain(split_unit(column)[0]))


def _declared(unit: Unit, name: str, column: str) -> Conversion:
    """A declared unit is that of the listed column. One that stands in under the signal's own name is as it says."""
    return declared_conversion(unit, name) if _is_listed(unit, name, column) else Conversion()


def _running(signals: dict[str, Measured], size: int, unit: Unit) -> Mask:
    """When the blast flow, or any two pressures, show a furnace on wind."""
    votes = np.zeros(size, np.int8)
    for name in signals.keys() & GAUGES:
        gauge, typical = signals[name], np.full(size, np.nan)
        low, high = unit.catalogue[name].typical
        typical[gauge.places] = (gauge.values >= low) & (gauge.values <= high)
        # Between a tag's own times, it counts only where it is typical both before and after.
        before, after = pd.Series(typical).ffill().to_numpy(), pd.Series(typical).bfill().to_numpy()
        votes[np.fmin(before, after) == 1] += 2 if name == GAUGES[0] else 1
    return votes >= 2


def _stopped_throughout(signals: dict[str, Measured], unit: Unit) -> bool:
    """Gauges in the wrong unit all read steadily above zero, and some unit makes sense of each."""
    for name in signals.keys() & GAUGES:
        values = signals[name].values
        if len(given := values[~np.isnan(values)]):
            low, median, high = np.percentile(given, [25, 50, 75])
            if low <= high / 2 or not fitting_units(median, unit.catalogue[name]):
                return True
    return False


def _wrong_unit(measured: Measured, usual: float, signal: Signal, declared: Conversion, unit: Unit) -> str | None:
    source = unit.signals.get(signal.name)
    as_written = (usual - declared.offset) / declared.factor
    stated = measured.stated_unit.strip("()[] ")
    if is_per_tonne(stated, signal) and not (source and source.unit):
        return (
            f"Column {measured.column!r} is in {stated} by its own account, and {signal.name} is in {signal.unit}. "
            f"Under [{unit.heading}.signals], list the column under a name of the plant's own."
        )
    by_header = conversion(stated, signal)
    if by_header not in (None, declared) and (np.isnan(usual) or _is_typical(as_written, by_header, signal)):
        likely, evidence = [stated], "by its own account"
    elif np.isnan(usual) or _is_typical(usual, Conversion(), signal):
        return None
    else:
        likely, evidence = fitting_units(as_written, signal), f"by the look of it (median {as_written:.6g})"
    if not likely:
        return None
    expected = source.unit if source and source.unit and declared != Conversion() else signal.unit
    others = f" It could also be {' or '.join(likely[1:])}." if likely[1:] else ""
    return (
        f"Column {measured.column!r} holds {'P' if signal.name == 'p_pct' else signal.name} {unit_phrase(likely[0])} "
        f"{evidence}, not {unit_phrase(expected)}.{others} Under [{unit.heading}.signals], write "
        f'{signal.name} = {{ column = "{measured.column}", unit = "{likely[0]}" }}'
    )


def _is_typical(value: float, to: Conversion | None, signal: Signal) -> bool:
    return to is not None and signal.typical[0] <= to(value) <= signal.typical[1]


def _blank_impossible(measured: Measured, signal: Signal, running: Mask, notes: Notes) -> None:
    values, rows = measured.values, measured.rows
    low, high = signal.possible
    impossible = (values < low) | ((values > high) & ~measured.above)
    limits = f"below {low:g}" if np.isinf(high) else f"outside {low:g} to {high:g} {signal.unit}".strip()
    limits = f"above {high:g}" if np.isinf(low) else limits
    notes.count(rows[impossible], f"impossible reading, {limits}", signal.name)
    if signal.name in GAUGES[1:3]:
        # No wind gets through a burden on a few kPa: this is a stretch in MPa or bar, or a dead transmitter.
        too_low = (values > 0) & (values < signal.typical[0] / 10) & running[measured.places]
        notes.count(rows[too_low], "far too low for a furnace on wind, as if in another unit", signal.name)
        impossible |= too_low
    values[impossible] = np.nan
