"""Readings at any cadence to furnace hours: the index, whether the furnace ran, and the index's usual band."""

from datetime import timedelta

import numpy as np
import pandas as pd

from models.common.contracts import Mask
from models.permeability.averaging import hour_means
from plant.catalogue import HEARTH_SIGNALS
from plant.config import Furnace
from plant.hours import hour_ends
from plant.records import Readings

type Series = pd.Series[float]

INDEX = "permeability"
FLOW = "blast_flow_nm3_min"
BLAST_PRESSURE = "blast_pressure_kpa"
TOP_PRESSURE = "top_pressure_kpa"
DROP = "pressure_drop_kpa"
UNHEARD = ["missing", "frozen"]
"""The states of hours of which nothing is known."""
NOT_SIGNALS = ["state", "band_low", "band_high"]
HOUR = pd.Timedelta(hours=1)
WEEK_H = 7 * 24

# No working furnace of any size reads this low, so these still tell a stoppage that outlasts USUAL_H.
OFF_BLAST = {FLOW: 30.0, BLAST_PRESSURE: 15.0, DROP: 8.0}
USUAL_H = 21 * 24
STOPPED_SHARE = 0.3
"""Of the usual wind. The deepest protective cuts stay above it."""
REDUCED_WIND_SHARE = 0.95
"""Of the week's median flow. Below it, the wind is cut."""
RESTARTED_SHARE = 0.85
LONGEST_RESTART_H = 24
STOPPAGE_GAP_H = 6
INJECTION_FLOOR = {"oxygen_enrichment_pct": 0.5, "coal_injection_t_h": 2.0}
"""A furnace that usually reads less than this injects none."""
INJECTION_OFF_SHARE = 1 / 3
LONGEST_INJECTION_RESTART_H = 6
"""Oxygen or coal that stays off for longer has its own cause, and the furnace is running without it."""
BY_CHANCE = 1e-6
BAND_CENTRE_H = 3 * 24
BAND_SIGMAS = 2.5
SIGMA_PER_MAD = 1.4826

MEMORY = timedelta(hours=24 + USUAL_H + LONGEST_RESTART_H + BAND_CENTRE_H + WEEK_H + 24)
"""An hour depends on no reading older than this."""


def hourly(readings: Readings, unit: Furnace) -> pd.DataFrame:
    """Returns every complete hour from the first reading on: signal means, `state`, `band_low` and `band_high`.

    `state` is "running", "stopped", "restart", "missing" or, in a dead feed, "frozen". The index is as measured; it is
    blank in a running hour when only its instrument failed.
    """
    times, casts = pd.DatetimeIndex(readings.index).tz_convert("UTC"), readings.filter(HEARTH_SIGNALS)
    if casts.size:
        times = times[casts.isna().all(axis=1) | readings.drop(columns=casts.columns).notna().any(axis=1)]
    grid = pd.date_range(hour_ends(times[[0, -1]], unit)[0], times[-1], freq="h") if len(times) else times
    grid = grid.as_unit("us").rename("time")
    hours = with_derived(hour_means(readings, grid)[0], records_index(readings, unit))
    wind = readings.filter(list(OFF_BLAST))
    lowest = wind.groupby(hour_ends(pd.DatetimeIndex(wind.index), unit)).min().reindex(grid)
    state = _state(hours, lowest)
    hours.loc[state == "frozen"] = np.nan
    # With wind on the furnace an index of zero is impossible: its instrument is dead.
    hours[INDEX] = hours[INDEX].mask((hours[INDEX] <= 0) & (state != "stopped"))
    hours["state"] = state
    low, high = _band(running_index(hours), unit)
    return hours.assign(band_low=low, band_high=high)


def while_running(hours: pd.DataFrame) -> pd.DataFrame:
    """Returns the signals of each hour, blank unless the furnace ran."""
    signals, running = hours.drop(columns=NOT_SIGNALS), (hours["state"] == "running").to_numpy()
    return pd.DataFrame(np.where(running[:, None], signals.to_numpy(float), np.nan), signals.index, signals.columns)


def running_index(hours: pd.DataFrame) -> Series:
    """Returns the measured index of each hour, blank unless the furnace ran. Every score is against this."""
    return hours[INDEX].where(hours["state"] == "running").astype(float)


def outside_band(hours: pd.DataFrame) -> Mask:
    """Returns two columns: whether each running hour's index was below its band, and whether it was above."""
    index = running_index(hours)
    return np.column_stack([index < hours["band_low"], index > hours["band_high"]])


def wind_cuts(hours: pd.DataFrame) -> tuple[pd.Series[bool], Series]:
    """Returns which running hours had their wind cut, and the usual flow. A meter that reads zero is dead."""
    flow = hours.reindex(columns=[FLOW])[FLOW].where(hours["state"] == "running").astype(float)
    usual = usual_level(flow)
    return (flow > 0) & (flow < REDUCED_WIND_SHARE * usual), usual


def positions(hours: pd.DataFrame) -> pd.Series[str]:
    """Returns each hour as "tight", "high", "in band", "unjudged" for want of an index or band, or its state."""
    judged = hours[[INDEX, "band_low", "band_high"]].notna().all(axis=1)
    words = np.select([*outside_band(hours).T, judged], ["tight", "high", "in band"], "unjudged")
    return hours["state"].where(hours["state"] != "running", words)


def day_mean(hours: pd.DataFrame) -> Series:
    """Returns the mean index of the running hours among the last 24, which is the harder naive forecast."""
    return running_index(hours).rolling(24, min_periods=1).mean()


def usual_level(values: Series) -> Series:
    """Returns the median of the week before each hour."""
    return values.shift(1).rolling(WEEK_H, min_periods=12).median()


def records_index(readings: Readings, unit: Furnace) -> bool:
    """Returns whether the plant has an index of its own. A blank one is not derived, which would change its scale."""
    return INDEX in unit.signals or INDEX in readings


def with_derived(signals: pd.DataFrame, index_recorded: bool) -> pd.DataFrame:
    """Returns the signals with the pressure drop filled from the pressures, and the index if none is recorded."""
    known = signals.reindex(columns=[INDEX, FLOW, BLAST_PRESSURE, TOP_PRESSURE, DROP]).astype(float)
    drop = known[DROP].fillna(known[BLAST_PRESSURE] - known[TOP_PRESSURE])
    index = known[INDEX] if index_recorded else known[FLOW] / drop.where(drop > 0)
    return signals.assign(**{DROP: drop, INDEX: index})


def _full_level(values: Series) -> Series:
    """The best recent day's level, which neither a spike nor a long stoppage moves."""
    return values.rolling(24, min_periods=6).median().rolling(USUAL_H, min_periods=1).max()


def _vote(shares: pd.DataFrame) -> Series:
    """The instruments' median, so that one dead meter does not stop the furnace."""
    return shares.dropna(how="all").median(axis=1).reindex(shares.index)


def _state(hours: pd.DataFrame, lowest: pd.DataFrame) -> pd.Series[str]:
    wind, index = hours.reindex(columns=list(OFF_BLAST)), hours[INDEX]
    floor = pd.Series(OFF_BLAST)
    usual = wind.where(wind > floor).apply(_full_level) if len(wind) else wind
    shares = (wind / usual).mask(wind <= floor, 0.0)
    share = _vote(shares)
    collapsed = (index <= 0) | (index < 0.1 * _full_level(index.where(share.isna() | (share > RESTARTED_SHARE))))
    stopped = (
        (share < STOPPED_SHARE)
        | (_vote(lowest / usual) < STOPPED_SHARE / 2)
        | ((shares[FLOW] < STOPPED_SHARE) & index.isna())
        | (collapsed & ~(shares[FLOW] >= STOPPED_SHARE))
    )
    frozen = _dead_feed(hours.mask(stopped, axis=0))
    missing = frozen | (~stopped & index.isna() & (wind[FLOW].isna() | wind[DROP].isna()))

    # Many historians write nothing during a stoppage, so a long gap that ends on low wind counts as one. A short
    # gap may as well lie within a wind cut, so it counts only if it ends with oxygen or coal off.
    flow_share = shares[FLOW].where(shares[FLOW] >= STOPPED_SHARE, share)
    long_gap = missing.rolling(STOPPAGE_GAP_H).sum() == STOPPAGE_GAP_H
    on_wind = ~stopped & ~missing & (flow_share >= RESTARTED_SHARE)
    position = pd.Series(np.arange(len(hours), dtype=float), hours.index)
    last_stop, last_gap, last_on_wind = (
        position.where(mask).ffill(limit=LONGEST_RESTART_H).fillna(-1) for mask in (stopped, long_gap, on_wind)
    )
    restart = ((last_stop > last_on_wind) & share.notna()) | (
        (last_gap > last_on_wind) & (flow_share < RESTARTED_SHARE)
    )
    restart |= stopped.shift(1, fill_value=False) & ~on_wind
    restart |= _injection_still_off(hours, stopped | missing)
    states = {"stopped": stopped, "frozen": frozen, "missing": missing, "restart": restart}
    return pd.Series(np.select(list(states.values()), list(states), "running"), hours.index)


def _injection_still_off(hours: pd.DataFrame, interrupted: pd.Series[bool]) -> pd.Series[bool]:
    """The first hours after an interruption in which oxygen or coal has not come back."""
    injected = hours.reindex(columns=list(INJECTION_FLOOR)).mask(interrupted, axis=0)
    usual = injected.rolling(USUAL_H, min_periods=6).median().shift(1)
    off = ((injected < INJECTION_OFF_SHARE * usual) & (usual > pd.Series(INJECTION_FLOOR))).any(axis=1)
    spell = interrupted.cumsum()
    since = (off | interrupted).groupby(spell)
    return since.cummin() & (spell > 0) & (since.cumcount() <= LONGEST_INJECTION_RESTART_H)


def _dead_feed(hours: pd.DataFrame) -> pd.Series[bool]:
    """The hours in which every tag has repeated its value for longer than the feed's own past makes credible."""
    heard = hours.drop(columns=list(HEARTH_SIGNALS), errors="ignore").dropna(how="all")
    values, before = heard.to_numpy(float), heard.ffill().shift(1).to_numpy(float)
    repeats = (np.isclose(values, before, rtol=1e-9, atol=0) | np.isnan(values)).all(axis=1)
    position = np.arange(len(heard))
    run_start = np.maximum.accumulate(np.where(repeats, 0, position))
    past = pd.Series(repeats).rolling(2 * WEEK_H, min_periods=1)
    # Laplace's rule of succession, which also serves a feed with no past, with three standard errors added.
    chance = ((past.sum() + 3 * past.sum() ** 0.5 + 1) / (past.count() + 2)).clip(upper=1).to_numpy()[run_start]
    return pd.Series(chance ** (position - run_start) < BY_CHANCE, heard.index).reindex(hours.index, fill_value=False)


def _band(index: Series, unit: Furnace) -> tuple[Series, Series]:
    """From earlier hours only, so that an upset does not widen the band that judges it."""
    centre = index.shift(1).rolling(BAND_CENTRE_H, min_periods=6).median()
    deviation = usual_level((index - centre).abs())
    half_width = np.maximum(BAND_SIGMAS * SIGMA_PER_MAD * deviation, 0.005 * centre)
    low = centre - half_width if unit.band.low is None else pd.Series(unit.band.low, centre.index)
    high = centre + half_width if unit.band.high is None else pd.Series(unit.band.high, centre.index)
    # A trailing end never crosses a fixed one.
    if unit.band.low is None:
        return low.clip(upper=unit.band.high), high
    return low, high.clip(lower=unit.band.low)
