"""What a release stored keeps opening. The files in format-N stay as that release wrote them."""

import shutil
from pathlib import Path

import tickets

import apo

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
