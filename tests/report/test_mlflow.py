import os
from pathlib import Path
from unittest import mock

import pytest
import tickets
from loopback import Server, error

import apo


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):
        yield


def logged(uri):
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    return client, client.search_runs([client.get_experiment_by_name("apo").experiment_id])


def test_a_run_is_logged_with_its_figures_and_files(optimized, project):
    uri = str(project / "store")
    result = optimized(mlflow=uri)
    client, [run] = logged(uri)
    assert run.info.status == "FINISHED"
    assert run.data.params.items() >= {"verdict": "improved", "model": "router", "technique": "by_hand"}.items()
    assert (run.data.metrics["after"], run.data.metrics["calls.task"]) == (result.after, result.calls["task"])
    assert Path(client.download_artifacts(run.info.run_id, "best.md")).read_text() == result.best
    assert "report.html" in [file.path for file in client.list_artifacts(run.info.run_id)]
    assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"


def test_a_resumed_eval_is_logged_once(project, cli):
    tickets.write(project)
    uri = (project / "store").as_uri()
    with Server(tickets.answer) as server:
        assert cli("eval", *tickets.on(server), f"mlflow={uri}", "--json").json["score"] == 50
        assert cli("resume").code == 0
    assert [run.data.metrics["score"] for run in logged(uri)[1]] == [50]


def test_a_store_that_fails_costs_only_a_warning(project, cli):
    tickets.write(project)
    (project / "store").write_text("not a folder")
    with Server(tickets.answer) as server:
        ended = cli("eval", *tickets.on(server), "mlflow=store", "--json")
    assert (ended.code, ended.json["score"]) == (0, 50)
    assert "not logged to MLflow" in ended.err


def test_nothing_is_logged_unless_asked(optimized, project):
    os.environ["MLFLOW_TRACKING_URI"] = str(project / "store")
    optimized()
    assert {path.name for path in project.iterdir()} == {".apo", "outputs", "system.md", "examples.json"}


def test_a_password_in_the_uri_is_refused_before_anything_is_stored(optimized, project):
    with Server(lambda body: error(401, "no")) as server, pytest.raises(apo.UsageError) as refusal:
        optimized(mlflow=server.url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(refusal.value)
    assert not (project / "outputs").exists()
