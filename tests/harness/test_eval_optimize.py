from pathlib import Path

import apo
from apo.testing import ScriptedModel, edits_reply, sent

FIX = ("Optionally", "Always")


def optimizer(*edits, kind="add"):
    """Proposes the edits in turn, and digests any transcript."""
    remaining = iter(edits)

    def script(chat):
        if sent(chat, "transcript"):
            return "<digest>It skipped the title.</digest>"
        return f"<kind>{kind}</kind><hypothesis>The title is optional.</hypothesis>\n{edits_reply(next(remaining))}"

    return ScriptedModel(script=script)


def optimize(model, **scorer):
    return apo.optimize(technique="eval_optimize", optimizer=model, scorer={"type": "harness", "run_id": "r", **scorer})


def report(result):
    return (result.run_dir / "iterations.md").read_text()


def test_a_flaw_is_repaired_checked_on_sealed_cases_and_written(harness):
    harness.make(12)
    result = optimize(model := optimizer(FIX))
    assert (result.verdict, result.basis, result.rounds, result.written) == ("improved", "sealed", 1, True)
    assert "Always add a title." in harness.skill.read_text()
    assert "titled (check) fails 7 of 7, systematic" in sent(model.chats[0], "failure_map")
    assert [harness.summary(f"r-iter-{n}")["judges"]["titled"]["pass_rate"] for n in (0, 1)] == [0, 1]
    assert not set(result.fixed) & set(harness.summary("r-iter-1")["per_case"])
    assert "Iteration 1, at line 5 (add). Kept. Fixed titled on" in report(result)
    assert result.calls["task"] == 2 * 12


def test_nothing_is_edited_when_every_case_passes(harness):
    harness.make(1).skill.write_text("Always.")
    result = optimize(optimizer())
    assert (result.verdict, result.stopped_by, result.calls["optimizer"]) == ("unchanged", "perfect", 0)


def test_an_edit_that_fixes_nothing_meets_only_the_failing_cases_and_two_change_the_framing(harness):
    harness.make(3).skill.write_text("For topic 0, title. For topic 1, title.\n")
    result = optimize(model := optimizer(("", "Try."), ("", "Try harder."), ("", "Try again.")))
    assert (result.verdict, result.stopped_by, result.calls["task"]) == ("unchanged", "budget.rounds", 3 + 3)
    assert [sent(chat, "ruled_out") for chat in model.chats] == [None, None, "add"]
    assert "titled (check) fails 1 of 3, input-dependent: c2" in report(result)


def test_a_major_regression_is_reverted_and_a_minor_one_kept(harness):
    harness.make(5).skill.write_text("For topic 0, title. For topic 1, title.\n")
    major, minor = "Always. Never for topic 0, Never for topic 1, no.", "Always. Never for topic 0, no."
    result = optimize(optimizer(("", major), ("", minor), ("", "Try.")))
    assert result.best.endswith(f"{minor}\n")
    assert "Reverted: the regression is major." in report(result)
    assert "Kept. Fixed titled on c2, c3, c4. Broke titled on c0." in report(result)


def test_with_a_target_judge_the_others_still_guard(harness):
    titled = "outputs['output_content'].startswith('#')"
    judges = [{"name": "titled", "check": f"return {titled}"}, {"name": "plain", "check": f"return not {titled}"}]
    harness.make(judges=judges)
    result = optimize(optimizer(FIX, ("", "Try."), ("", "Again.")), target_judge="titled")
    assert result.verdict == "unchanged"
    assert "Broke plain on c0, c1" in report(result)


def test_reviews_come_first_long_transcripts_are_digested_and_built_ins_are_questioned(harness):
    judges = [{"name": "cheap", "builtin": "cost_budget", "arguments": {"max_cost_usd": 0.001}}]
    harness.make(2, {"env": {"SAYS": "step " * 1000, "COST": "0.01"}}, judges=judges)
    review = {"feedback": {"c0": ""}, "mlflow_feedback": {"c1/tone": {"value": 1, "rationale": "Too curt."}}}
    harness.write("eval/runs/note/earlier/review.yaml", review)
    config = Path("eval.yaml").read_bytes()
    result = optimize(model := optimizer(("", "One."), ("", "Two."), ("", "Three.")))
    request = model.chats[2]
    assert sent(request, "reviews") == "c1: tone = 1: Too curt."
    assert sent(request, "transcripts").startswith("Case c1:\nIt skipped the title.")
    assert "reconsider `arguments:` max_cost_usd" in report(result)
    assert "cheap passes no case" in report(result)
    assert Path("eval.yaml").read_bytes() == config


def test_a_manual_reply_saved_in_the_project_costs_no_second_run(harness, cli):
    harness.make(runner={"type": "cli", "command": [f"{harness.outside}/agent", "{args}", "{config_dir}"]})
    assert cli("technique=eval_optimize", "optimizer=manual", "--max-iterations", "1").code == 4
    harness.write("answer.txt", edits_reply(FIX))
    ended = cli("reply", "answer.txt", "--json")
    assert (ended.json["verdict"], ended.json["written"]) == ("unproven", False)
    assert "+Always add a title." in ended.err
    assert len(harness.calls) == 2 + 2 + 2 * 2


def test_race_works_on_an_eval(harness):
    harness.make(6)
    result = apo.optimize(optimizer=ScriptedModel(script=lambda chat: edits_reply(FIX)))
    assert (result.technique, result.before, result.after) == ("race", 0, 100)
