"""What a release stored keeps opening. The files in format-N stay as that release wrote them."""

import json
import shutil
from pathlib import Path

import tickets

import apo
from apo.testing import ScriptedModel

FORMAT_1 = Path(__file__).parent / "format-1"


def test_a_stored_run_can_be_reported_applied_and_undone(cli, project):
    tickets.write(project, 20)
    run = shutil.copytree(FORMAT_1 / "run", project / "outputs" / "run")
    assert cli("report", "open=false").code == 0
    assert tickets.rule("locker") in (run / "report.html").read_text()
    assert (cli("apply").code, (project / "system.md").read_text()) == (0, (run / "best.md").read_text())
    assert (cli("undo").code, (project / "system.md").read_text()) == (0, tickets.PROMPT)


def test_stored_sealed_rows_stay_sealed_and_keep_their_count(project):
    tickets.write(project, 20)
    (project / ".apo").mkdir()
    shutil.copy(FORMAT_1 / "sealed.json", project / ".apo")
    result = apo.optimize(**tickets.models())
    assert (result.rows, result.sealed_uses) == (8, 2)


def test_a_stored_baseline_still_holds_its_prompt(project):
    (suite := project / "prompts").mkdir()
    shutil.copy(FORMAT_1 / "baseline.json", suite)
    (suite / "route.examples.json").write_text(json.dumps(tickets.rows(6)))
    model, statuses = ScriptedModel(script=tickets.route, name="stored"), []
    for prompt in (tickets.PROMPT + tickets.rule("locker"), tickets.PROMPT):
        (suite / "route.md").write_text(prompt)
        statuses.append(apo.regress(model=model).prompts[0].status)
    assert statuses == ["unchanged", "regressed"]


def test_a_stored_corpus_keeps_the_miners_rows_apart_from_yours(project):
    shutil.copytree(FORMAT_1 / "mined", project, dirs_exist_ok=True)
    (project / "log.jsonl").touch()
    mined = apo.mine(history="log.jsonl", calibrate=False)
    assert (mined.own, mined.harvested) == (3, 2)
