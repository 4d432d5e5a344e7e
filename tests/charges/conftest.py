from dataclasses import dataclass, replace

import pytest

from benchmarks.charges.judging import PRICES, Case
from benchmarks.charges.rivals import champion
from benchmarks.charges.shops import SHOPS
from models.advice.charges.adviser import Adviser
from models.phosphorus.serving.planner import Planner


@dataclass(frozen=True)
class Trained:
    case: Case
    planner: Planner
    adviser: Adviser

    @property
    def later(self):
        return self.case.later.index.to_numpy()

    def under(self, **settings):
        """The same models under other prices or limits."""
        return replace(self.adviser, unit=self.case.unit.model_copy(update=settings))


@pytest.fixture(scope="session")
def lime():
    """Lime follows a charge model, and crews add to it while poor lime raises P."""
    case = Case(SHOPS["charge model, lime after high P"](11), PRICES["lime"])
    planner = champion(case)
    return Trained(case, planner, Adviser.fit(planner, case.unit))


@pytest.fixture(scope="session")
def four(lime):
    case = replace(lime.case, prices=PRICES["four"])
    return Trained(case, lime.planner, Adviser.fit(lime.planner, case.unit))
