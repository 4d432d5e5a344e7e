"""The view of plant trials."""

from db.views.view import UNIT, View

VIEWS = [
    View(
        "trials",
        "One outcome of one trial in the plant file. Trials are judged after each import and retrain",
        "trial_outcomes",
        {
            "unit": UNIT,
            "name": "The trial's name in the plant file",
            "starts_at": "When the trial began",
            "ends_at": "When it ended. Null while it has no end",
            "grades": "The grades that took part. Empty means all",
            "changes": "The signals that were changed on purpose",
            "outcome": "p_ppm, misses, flux_kg, cost, steady_hours, or a signal's name",
            "effect": "The change that the trial made, in effect_unit. Null if there is nothing to compare",
            "effect_low": "Lower end of the effect's 90% interval",
            "effect_high": "Upper end of the effect's 90% interval",
            "effect_unit": "Unit of the effect",
            "rows": "The trial's heats or running hours for which the outcome is known",
            "verdict": "better, worse, higher, lower, no difference, too early or cannot tell",
            "rows_needed": "How many more heats or hours the trial needs. 0 unless it is too early",
            "text": "The outcome in words",
            "judged_at": "When the trial was last judged",
        },
    )
]
