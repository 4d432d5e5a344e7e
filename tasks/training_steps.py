"""The Prefect tasks that train. They stand apart because their imports are slow."""

from tasks import backtesting, training
from tasks.steps import step

plan = step(training.plan_retrain, "check {unit.name}")
store = step(training.store_retrain, "store {request.kind.unit.name}")
backtest = step(backtesting.backtest, "backtest {unit.name}")
