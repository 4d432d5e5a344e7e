"""What each contribution to a P prediction is called in plant words."""

from models.common.explanations import BASE
from models.phosphorus.features import feature_name, feature_signals
from plant.config import Converter

REGIME = "regime"
GRADE = "grade"
LAB_CORRECTION = "lab_correction"
RECENT_HEATS = "recent_heats"


def labels(unit: Converter) -> dict[str, str]:
    """Returns the label of every column of `Predictions.shap`."""
    categories = {feature_name(name): unit.category_label(name) for name in unit.categories}
    return (
        {name: signal.label for name, signal in feature_signals(unit).items()}
        | categories
        | {
            BASE: "Typical heat",
            REGIME: "Regime",
            GRADE: "Grade",
            LAB_CORRECTION: "Recent lab results",
            RECENT_HEATS: "Change from recent heats",
        }
    )
