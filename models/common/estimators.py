"""Estimators to bytes and back: boosters in their native formats, scikit-learn in skops, never pickle."""

import warnings
from dataclasses import dataclass
from typing import Any

lazy import lightgbm
lazy import skops.io
lazy import xgboost
lazy from sklearn.exceptions import InconsistentVersionWarning

from plant.errors import UnloadableModel

# skops loads only the types that it trusts by default and this one, which the stock forests hold inside.
TRUSTED_TYPES = ["sklearn.tree._tree.Tree"]


@dataclass(frozen=True)
class Packed:
    format: str
    content: bytes


def pack(estimator: Any) -> Packed:
    """Returns the bytes of an `xgboost.Booster`, a `lightgbm.Booster` or a stock scikit-learn estimator."""
    match type(estimator).__module__.partition(".")[0]:
        case "xgboost":
            return Packed("xgboost", bytes(estimator.save_raw("ubj")))
        case "lightgbm":
            return Packed("lightgbm", estimator.model_to_string().encode())
        case "sklearn":
            return Packed("skops", skops.io.dumps(estimator))
    raise TypeError(f"{type(estimator)} is neither a native booster nor a stock estimator")


def unpack(packed: Packed) -> Any:
    """Returns the estimator, or raises `UnloadableModel`."""
    # Each library is imported only when a model holds it: scoring pays for every import.
    try:
        if packed.format == "xgboost":
            return xgboost.Booster({"nthread": 1}, model_file=bytearray(packed.content))
        if packed.format == "lightgbm":
            return lightgbm.Booster(model_str=packed.content.decode())
        # Another version's estimator may load and then predict wrongly.
        with warnings.catch_warnings(action="error", category=InconsistentVersionWarning):
            return skops.io.loads(packed.content, trusted=TRUSTED_TYPES)
    except Exception as error:
        raise UnloadableModel(f"a stored {packed.format} estimator does not load: {error}") from error
