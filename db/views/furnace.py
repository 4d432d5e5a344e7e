"""Views of a furnace's hours, episodes, forecasts and warnings."""

from db.views.view import MODEL, ORIGIN, PREFERRED, UNIT, View

VIEWS = [
    View(
        "furnace_hours",
        "One hour of one furnace, averaged over the hour that ends at its stamp",
        "furnace_hours t",
        {
            "t.unit as furnace": UNIT,
            "t.hour": "End of the hour",
            "t.state": "running, stopped, restart, missing, or frozen (a dead feed, in which every tag repeats)",
            "t.permeability": "The index, measured or derived from flow and pressure drop",
            "t.blast_flow_nm3_min": "Blast flow",
            "t.pressure_drop_kpa": "Pressure drop",
            "t.band_low": "Lower edge of the band",
            "t.band_high": "Upper edge of the band",
            "t.mean_24h": "The mean index of the running hours among the last 24: the harder naive forecast",
            "t.signals::jsonb as signals": "The mean of every other signal, by name",
        },
    ),
    View(
        "furnace_episodes",
        "One upset, wind cut or stoppage of a furnace. An upset and a wind cut may overlap",
        "furnace_episodes t",
        {
            "t.unit as furnace": UNIT,
            "t.kind": "upset (the index outside its band), wind_cut or stoppage (with its restart)",
            "t.side": "For an upset, tight or high",
            "t.started_at": "The first hour, stamped at its end like furnace_hours",
            "t.ended_at": "The last hour so far",
            "t.hours": "The length",
            "t.depth_pct": "An upset's furthest distance from the middle of the band, or else the deepest loss of wind",
            "t.lost_wind_nm3": "Against the median flow of the week before. Leave out upsets to add it up",
        },
    ),
    View(
        "permeability_predictions",
        "One prediction of a furnace's permeability index, by origin, issue time and horizon",
        """permeability_predictions t
           left join furnace_hours h on (h.unit, h.hour) = (t.unit, t.target_time) and h.state = 'running'
           left join permeability_predictions live on t.origin = 'replay' and live.origin = 'live'
               and (live.unit, live.issued_at, live.horizon_h) = (t.unit, t.issued_at, t.horizon_h)""",
        {
            "t.unit as furnace": UNIT,
            "t.issued_at": "The last input hour",
            "t.target_time": "issued_at plus the horizon",
            "t.horizon_h": "Hours ahead; 0 is the same-hour estimate",
            "t.predicted": "The predicted index",
            "t.lower": "Lower end of the 90% interval",
            "t.upper": "Upper end of the 90% interval",
            "h.permeability as actual": "The measured index; null until known, and in stoppages and restarts",
            "t.model_id": MODEL,
            "t.origin": ORIGIN,
            "t.baseline": "The naive guess: the last value repeated",
            "t.band_low": "Lower edge of the band when issued",
            "t.band_high": "Upper edge of the band when issued",
            "t.chance_low": "Chance that the index is below the band (tight)",
            "t.chance_high": "Chance that the index is above the band (possible channelling)",
            "live.unit is null as preferred": PREFERRED,
        },
    ),
    View(
        "warnings",
        "One kind of warning for one furnace hour, by origin",
        "warnings t",
        {
            "t.unit as furnace": UNIT,
            "t.issued_at": "The last input hour, or for stale data the hour that has no forecast",
            "t.kind": "tight, channelling, high_pressure_drop, reduced_wind or no_forecast",
            "t.chance": "Chance of leaving the band, where the warning comes from a forecast",
            "t.message": "The warning and its reasons, in words",
            "t.model_id": MODEL,
            "t.origin": ORIGIN,
            """t.origin = 'live' or not exists (select from permeability_predictions p
                   where (p.unit, p.issued_at, p.origin) = (t.unit, t.issued_at, 'live'))
               and not exists (select from warnings w
                   where (w.unit, w.issued_at, w.kind, w.origin) = (t.unit, t.issued_at, t.kind, 'live'))
               as preferred""": "False for a replay of an hour that was also scored live",
            "t.value": "The index, pressure drop or flow that the warning is about",
            "t.reference": "The band's edge, the highest usual pressure drop, or the usual flow",
        },
    ),
]
