"""The Prefect tasks that train. They stand apart because their imports are slow."""

from prefect import task

from tasks import backtesting, fitting, training
from tasks.steps import step

plan = step(training.plan_retrain, "check {unit.name}")
fit = task(task_run_name="fit {request.kind.unit.name}")(fitting.fit)
store = step(training.store_retrain, "store {request.kind.unit.name}")
backtest = step(backtesting.backtest, "backtest {unit.name}")
