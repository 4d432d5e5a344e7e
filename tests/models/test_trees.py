import numpy as np
import pytest

from models.common.boosters import fit_booster, predict_booster
from models.common.estimators import pack
from models.common.explanations import booster_shap
from models.common.trees import read_lightgbm, read_xgboost

READERS = {"XGBoost": read_xgboost, "LightGBM": read_lightgbm}


@pytest.mark.parametrize("library", READERS)
@pytest.mark.parametrize(("rows", "depth", "scale"), [(500, 6, 1), (500, 1, 1), (500, 3, 0), (3, 3, 1)])
def test_stored_trees_predict_and_explain_as_their_library_does(library, rows, depth, scale):
    random = np.random.default_rng(0)
    # Rounding puts rows exactly on thresholds. The second feature is blank only after training.
    features = random.normal(size=(620, 4)).round(1)
    target = 5 + scale * (np.sin(3 * features[:, 0]) * features[:, 1] + features[:, 2] ** 2)
    features[::7, 0] = features[500::5, 1] = np.nan
    booster = fit_booster(library, {"max_depth": depth}, features[:rows], target[:rows], 20)
    trees, later = READERS[library](pack(booster).content), features[500:]
    tolerance = 1e-5 if library == "XGBoost" else 1e-12
    for answer in (predict_booster, booster_shap):
        np.testing.assert_allclose(answer(trees, later), answer(booster, later), atol=tolerance, rtol=0)
    assert booster_shap(trees, later[:0]).shape == (0, 5)
