import csv
import json
import re

import pytest
import tickets

import apo
from apo.testing import ScriptedModel, sent


def three_ways(row):
    return row | {"split": ("train", "dev", "test")[int(row["row_id"][1:]) // 30]}


def test_an_edit_that_lowers_dev_is_reverted_and_its_neighbour_stays(lab):
    lab.task = lambda chat: "?" if "Shout" in chat[0].content and "parcel" in chat[-1].content else tickets.route(chat)
    lab.say(f"{tickets.rule('voucher')}\nShout.\n{tickets.rule('locker')}")
    result = lab.optimize(budget={"rounds": 1})
    assert [words in result.best for words in ("voucher", "Shout", "locker")] == [True, False, True]
    assert "reverted: dev fell" in lab.read("loop_log.md")
    assert result.stopped_by == "budget.rounds"


def test_an_edit_that_sinks_a_class_under_its_floor_is_reverted(lab):
    lab.write(90, three_ways)
    lab.task = lambda chat: (
        "?" if "Shout" in chat[0].content and "password" in chat[-1].content else tickets.route(chat)
    )
    lab.say(f"{tickets.rule('voucher')} {tickets.rule('locker')} Shout.")
    assert lab.optimize(budget={"rounds": 1}, floors={"account": 40}).best == tickets.PROMPT
    assert "under a floor" in lab.read("loop_log.md")


def test_an_edit_with_no_readable_ruling_is_blocked(lab):
    lab.audit = lambda chat: "Looks fine to me."
    assert lab.optimize().best == tickets.PROMPT
    assert "**unclear**" in lab.read("run_01/auditor_review.md")


def test_a_plateau_stops_the_loop_and_the_remaining_errors_are_sorted(lab):
    lab.write(90, lambda row: three_ways(row) | ({"label": "account"} if row["row_id"] in ("r0", "r30") else {}))
    lab.labels = lambda chat: "<suspects>\nr30 | billing | It is about an invoice.\nr77 | billing | unseen\n</suspects>"
    lab.diagnose = lambda chat: f"<analysis>{tickets.rule('voucher')}</analysis>\n<suspect_rows>[row r0]</suspect_rows>"
    result = lab.optimize({"patience": 2})
    assert (result.stopped_by, result.rounds) == ("plateau", 3)
    wrong_labels, others = lab.read("EARLY_STOP.md").split("## ")[1:]
    assert [row for row in ("r0", "r30", "r4") if f"| {row} |" in wrong_labels] == ["r0", "r30"]
    assert "| r4 |" in others
    [suspect] = csv.DictReader(lab.read("suspect_labels.csv").splitlines())
    assert (suspect["row_id"], suspect["problem"]) == ("r30", "suggested billing: It is about an invoice.")


def test_the_overfit_guard_stops_edits_that_help_train_alone(lab):
    lab.write(90, three_ways)
    in_train = [row["text"] for row in lab.rows[:30]]
    original = apo.Message("system", tickets.PROMPT)
    lab.task = lambda chat: tickets.route(chat if chat[-1].content in in_train else (original, chat[-1]))
    result = lab.optimize()
    assert (result.stopped_by, result.rounds) == ("overfit", 2)
    assert result.best == tickets.PROMPT, "of equal dev scores, the smaller gap wins"
    assert not lab.rows_in("task") & {row["row_id"] for row in lab.rows[60:]}
    assert "iterate-further" in lab.read("REPORT.md")


def test_the_target_is_held_against_dev_by_the_chosen_metric(lab):
    lab.write(90, three_ways)
    result = lab.optimize(metric="macro_f1", threshold={"target": 75})
    assert (result.stopped_by, result.rounds) == ("threshold", 2)
    assert json.loads(lab.read("run_03/eval_dev.json"))["metric"] == "macro_f1"


def test_drawn_splits_hold_every_class_and_keep_equal_inputs_together(lab):
    lab.write(
        90,
        lambda row: row | {"text": row["text"].replace(f"k{row['row_id'][1:]}x", f"k{int(row['row_id'][1:]) % 48}x")},
    )
    lab.optimize(budget={"rounds": 1})
    by_id = {row["row_id"]: row for row in lab.rows}
    parts = [[by_id[name] for name in ids] for ids in json.loads(lab.read("splits.json"))["row_ids"].values()]
    assert [len({row["label"] for row in part}) for part in parts] == [3, 3, 3]
    assert sum(len({row["text"] for row in part}) for part in parts) == 48


def test_a_splits_file_is_followed_and_rows_that_it_omits_are_left_out(lab):
    ids = {
        name: [f"r{n}" for n in range(start, start + 18)] for name, start in (("train", 0), ("dev", 18), ("test", 36))
    }
    (lab.folder / "splits.json").write_text(json.dumps({"schema_version": 1, "seed": 42, "row_ids": ids}))
    result = lab.optimize({"splits_file": "splits.json"})
    stored = json.loads(lab.read("splits.json"))["row_ids"]
    assert {name: set(own) for name, own in stored.items()} == {name: set(own) for name, own in ids.items()}
    assert len(lab.rows_in("task")) == 54
    assert any("36 of the rows" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("ids", "message"),
    [({"train": ["r1", "r900"]}, "r900"), ({"train": ["r1"], "test": ["r1"]}, "in both"), ({"dev": ["r1"]}, "train")],
)
def test_a_bad_splits_file_is_refused(lab, cli, ids, message):
    (lab.folder / "splits.json").write_text(json.dumps({"row_ids": ids}))
    ended = cli("validate", "technique=spp", "technique.splits_file=splits.json", "model=manual")
    assert (ended.code, message in ended.err) == (2, True)


def test_labels_outside_the_classes_stop_the_run_before_any_call(lab):
    lab.write(90, lambda row: row | ({"label": "biling"} if row["row_id"] == "r6" else {}))
    (lab.folder / "classes.yaml").write_text("billing: money\ndelivery: shipping\naccount: the profile\n")
    with pytest.raises(apo.UsageError, match="not-ready"):
        lab.optimize({"classes_file": "classes.yaml"})
    assert not lab.requests
    assert '"r6"' in lab.read("suspect_labels.csv")


def test_rows_that_the_label_audit_read_never_become_test_rows(lab, cli, start):
    start()
    cli("approve", "approved, proceed to baseline")
    read = lab.rows_in("draft", "labels")
    lab.write(90, lambda row: row | ({"label": "account"} if int(row["row_id"][1:]) % 4 == 0 else {}))
    lab.optimize(budget={"rounds": 1})
    assert not read & set(json.loads(lab.read("splits.json"))["row_ids"]["test"])


def test_a_class_that_is_never_answered_rightly_is_a_caveat(lab):
    lab.task = lambda chat: tickets.route(chat).replace("account", "billing")
    lab.optimize()
    assert "No row of account was answered rightly." in lab.read("REPORT.md")


def test_it_runs_on_answers_with_several_fields(lab):
    rows = [{"input": row["text"], "expected": {"queue": row["label"], "urgent": False}} for row in lab.rows]
    lab.task = lambda chat: json.dumps({"queue": tickets.route(chat), "urgent": False})
    assert lab.optimize(examples=rows).after == 100
    assert "| queue |" in lab.read("REPORT.md")


def test_lists_of_labels_are_divided_by_their_rarest(lab):
    rare = {"r0", "r15", "r30"}
    rows = [
        {"id": row["row_id"], "input": row["text"], "expected": [row["label"], *["rare"] * (row["row_id"] in rare)]}
        | {"split": "test" if number >= 60 else "train"}
        for number, row in enumerate(lab.rows)
    ]
    assert lab.optimize(examples=rows, metric="macro_f1", floors={"billing": 30}).after == 100
    assert len(rare & set(json.loads(lab.read("splits.json"))["row_ids"]["dev"])) == 1
    assert "Not defined: rare." in lab.read("label_audit.md")


def test_the_report_gives_an_error_in_its_own_units(lab):
    number = {"billing": 1, "delivery": 2, "account": 3}
    lab.task = lambda chat: str(number[tickets.route(chat)])
    lab.optimize(examples=[{"input": row["text"], "expected": number[row["label"]]} for row in lab.rows], metric="mae")
    assert re.search(r"\| mae \| 0\.\d+ \| 0 \|", lab.read("REPORT.md"))


def test_it_runs_on_a_rubric(lab):
    def worth(prompt):
        return 90 if "voucher" in prompt else 50 if prompt == tickets.PROMPT.strip() else 10

    def grade(chat):
        if sent(chat, "first"):
            better = max("first", "second", key=lambda name: worth(sent(chat, name)))
            return f"<reason>It is fuller.</reason><better>{better}</better>"
        return f"<critique>Vouchers?</critique><score>{worth(sent(chat, 'prompt'))}</score>"

    result = lab.optimize(scorer="rubric", eval_criteria="complete", judge_model=ScriptedModel(script=grade))
    assert (result.verdict, result.after) == ("unproven", 90)
