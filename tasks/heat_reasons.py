"""A heat's reasons in words. SQL, the reports and the what-if all show this text."""

from collections.abc import Iterable

from models.phosphorus.features import feature_signals
from models.phosphorus.labels import labels
from models.phosphorus.serving.reasons import Reason
from plant.config import Converter
from templates.sentences import say


def worded(reasons: Iterable[list[Reason]], unit: Converter) -> list[str]:
    """Returns the sentences of each heat."""
    signals, label = feature_signals(unit), labels(unit)
    return [say("converter.reasons", found=found, signals=signals, labels=label) for found in reasons]
