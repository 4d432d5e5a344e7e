"""Retraining on a real Dask scheduler with worker processes, and without one."""

from distributed import LocalCluster

from tests.service.works import DAY, TRAINED_AT, free_port

FIGURES = """select unit, segment, rmse from tuyere.model_metrics where is_champion and stage = 'validation'
             union all select unit, signal, mean_abs_shap from tuyere.shap_summaries where is_champion
             order by 1, 2, 3"""


def test_workers_need_no_prefect_and_a_scheduler_that_is_down_costs_an_email_but_no_model(
    copy_of_works, prefect, mailbox
):
    on_dask, without = copy_of_works(), copy_of_works()
    for works in (on_dask, without):
        works.environment |= prefect | mailbox.environment()
        works.advance(TRAINED_AT + DAY)
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        on_dask.environment["TUYERE_DASK_SCHEDULER"] = cluster.scheduler_address
        assert on_dask.run("run", "retrain").count("was promoted") == 2
        assert cluster.scheduler.n_tasks == 2
        with cluster.get_client() as client:
            assert not any(client.run(lambda: "prefect" in __import__("sys").modules).values())
    assert mailbox.messages == []

    without.environment["TUYERE_DASK_SCHEDULER"] = f"tcp://127.0.0.1:{free_port()}"
    assert without.run("run", "retrain", exits=1).count("was promoted") == 2
    [alert] = mailbox.to("admin@example.com")
    assert "does not answer" in alert.get_content()
    assert without.rows(FIGURES) == on_dask.rows(FIGURES)
