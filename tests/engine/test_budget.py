"""A budget is a ceiling."""

import time
from tempfile import TemporaryDirectory

import pytest
import tickets
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import Server

import apo
from apo.testing import ScriptedModel

TECHNIQUES = ["race", "textgrad", "beam", "contrastive", "opro", "feedback_refinement", "gepa", "evoprompt", "copro"]
CEILINGS = {"calls": st.integers(22, 200), "tokens": st.integers(8_000, 30_000), "dollars": st.floats(0.03, 0.08)}


@settings(max_examples=25)
@given(st.sampled_from(TECHNIQUES), st.sampled_from(list(CEILINGS)), st.sampled_from([1, 5, 64]), st.data())
def test_no_ceiling_is_passed_by_any_technique_at_any_concurrency(technique, unit, concurrency, data):
    ceiling = data.draw(CEILINGS[unit])
    scripts = {"model": tickets.route, "optimizer": tickets.advise}
    models = {
        role: ScriptedModel(script=script, price=apo.Price(2, 8), params={"max_tokens": 500})
        for role, script in scripts.items()
    }
    with TemporaryDirectory() as folder:
        given = {"prompt": tickets.PROMPT, "examples": tickets.rows(), "folder": folder, "project": None}
        result = apo.optimize(technique=technique, budget={unit: ceiling}, concurrency=concurrency, **given, **models)
    assert sum(result.calls.values()) == sum(len(model.chats) for model in models.values())
    assert 0 < sum(getattr(result, unit).values()) <= ceiling
    assert result.basis == "sealed" or result.best == tickets.PROMPT


def test_concurrency_does_not_change_the_result(project):
    tickets.write(project)
    one, many = (apo.optimize(concurrency=number, write="never", **tickets.models()) for number in (1, 64))
    assert (one.best, one.calls, one.p) == (many.best, many.calls, many.p)


def test_a_search_that_ran_out_of_time_replays_to_the_same_end(project):
    def slow(chat):
        time.sleep(0.02)
        return tickets.route(chat)

    tickets.write(project)
    models = {**tickets.models(), "model": ScriptedModel(script=slow)}
    first = apo.optimize(budget={"minutes": 0.005}, concurrency=1, **models)
    again = apo.resume(first.run_dir, **models)
    assert (first.stopped_by, again.stopped_by, again.calls) == ("budget.minutes", "budget.minutes", first.calls)
    assert apo.resume(first.run_dir, budget={"minutes": 5}, concurrency=16, **models).verdict == "improved"


def test_eval_stops_at_its_ceiling_and_goes_on_with_more(cli, project):
    tickets.write(project)
    with Server(tickets.answer) as server:
        argv = "eval", *tickets.on(server), "model.price.call=0.1"
        assert "budget.dollars ran out" in cli(*argv).err
        assert len(server.requests) == 50
        assert cli("resume", "budget.dollars=6", "--json").json["score"] == 50
    assert len(server.requests) == 60


@pytest.mark.parametrize(
    ("argv", "code"),
    [
        (["threshold.target=50"], 0),
        (["threshold=50", "threshold.comparator=>"], 1),
        (["technique=beam"], 0),
        (["floors.billing=60"], 1),
    ],
)
def test_eval_is_a_gate_only_where_the_user_set_one(cli, project, argv, code):
    tickets.write(project)
    with Server(tickets.answer) as server:
        assert cli("eval", *tickets.on(server), *argv).code == code
