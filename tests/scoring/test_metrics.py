from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scoring.interval_coverage import outcome
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

import apo
from apo import UsageError
from apo.plugins.metrics import classes, mean, numeric, ordinal, overlap
from apo.testing import ScriptedModel

SCALE = ["bad", "okay", "good", "great"]
random = Random(0)
RIGHT = random.choices(SCALE, [5, 3, 2, 1], k=50)
GIVEN = [label if random.random() < 0.5 else random.choice(SCALE) for label in RIGHT]
STRAY = ["no idea"] * 4 + GIVEN[4:]
GOOD = {"labels": ["good"], "average": "macro"}


@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("accuracy", sk.accuracy_score(RIGHT, STRAY)),
        ({"type": "precision", "positive": "Good"}, sk.precision_score(RIGHT, STRAY, **GOOD)),
        ({"type": "recall", "positive": "good"}, sk.recall_score(RIGHT, STRAY, **GOOD)),
        ({"type": "f1", "positive": "good"}, sk.f1_score(RIGHT, STRAY, **GOOD)),
        ("macro_f1", sk.f1_score(RIGHT, STRAY, labels=SCALE, average="macro")),
        ("balanced_accuracy", sk.recall_score(RIGHT, STRAY, labels=SCALE, average="macro")),
    ],
)
def test_label_metrics_agree_with_scikit_learn(evaluate, metric, reference):
    assert evaluate(list(zip(RIGHT, STRAY, strict=True)), metric=metric).score == pytest.approx(100 * reference)


def test_kappa_agrees_with_scikit_learn(evaluate):
    result = evaluate(list(zip(RIGHT, GIVEN, strict=True)), metric={"type": "kappa", "order": SCALE})
    kappa = sk.cohen_kappa_score(RIGHT, GIVEN, labels=SCALE, weights="quadratic")
    assert (result.figures["kappa"], result.score) == pytest.approx((kappa, 50 + 50 * kappa))


def test_kappa_orders_numbers_itself_and_takes_a_stray_answer_as_the_far_end(evaluate):
    result = evaluate([(1, "1"), (2, "2"), (10, "10"), (10, "eh"), (1, "2"), (2, "2")], metric="kappa")
    kappa = sk.cohen_kappa_score([1, 2, 10, 10, 1, 2], [1, 2, 10, 1, 2, 2], labels=range(1, 11), weights="quadratic")
    assert result.figures["kappa"] == pytest.approx(kappa)


def test_list_metrics_agree_with_scikit_learn(evaluate):
    draw = Random(1)
    right, given = ([draw.sample(SCALE, draw.randint(0, 3)) for _ in range(40)] for _ in "ab")
    pairs = [(labels, ", ".join(answer) or "none") for labels, answer in zip(right, given, strict=True)]
    tables = [MultiLabelBinarizer(classes=SCALE).fit_transform(side) for side in (right, given)]
    references = {
        "set_f1": sk.f1_score(*tables, average="samples", zero_division=1),
        "jaccard": sk.jaccard_score(*tables, average="samples", zero_division=1),
        "exact_match": sk.accuracy_score(*tables),
        "macro_f1": sk.f1_score(*tables, average="macro"),
        "span_f1": sk.f1_score(*tables, average="micro"),
    }
    assert {name: evaluate(pairs, metric=name).score / 100 for name in references} == pytest.approx(references)


@pytest.mark.parametrize(("name", "error"), [("mae", sk.mean_absolute_error), ("rmse", sk.root_mean_squared_error)])
def test_errors_agree_with_scikit_learn_and_are_scaled_by_the_range(evaluate, name, error):
    right, given = [10, 25.5, 60, 42], [12, 25.5, 40, 42.25]
    result = evaluate(list(zip(right, map(str, given), strict=True)), metric=name)
    assert result.figures[name] == pytest.approx(error(right, given))
    assert result.score == pytest.approx(100 * (1 - error(right, given) / 50))


def test_an_answer_that_is_no_number_costs_as_much_as_the_worst_number(evaluate):
    result = evaluate([(0, "0"), (10, "unsure"), (5, "5000"), (3, "3")], metric="mae")
    assert (result.score, result.figures["not_a_number"]) == (50, 1)


def test_tolerance_includes_its_limit(evaluate):
    assert evaluate([(1.0, "1.1"), (2.0, "2.2")], metric={"type": "tolerance", "within": 0.1}).score == 50


def test_of_yes_and_no_the_positive_class_is_yes(evaluate):
    assert evaluate([("yes", "yes"), ("no", "yes"), ("no", "no")], metric="precision").score == 50


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("f1", "metric.positive=LABEL"),
        ({"type": "f1", "positive": "godo"}, "did you mean `good`"),
        ("kappa", "metric.order="),
        ("mae", "to be a number"),
        ("jaccard", "to be a list"),
    ],
)
def test_a_metric_that_does_not_suit_the_rows_is_refused(evaluate, metric, message):
    with pytest.raises(UsageError, match=message):
        evaluate(list(zip(RIGHT, GIVEN, strict=True)), metric=metric)


def test_the_breakdown_has_classes_categories_and_a_confusion_matrix(project):
    table = [("a", "a"), ("a", "b"), ("a", "hm"), ("b", "b"), ("b", "b ")]
    rows = [
        {"input": f"{at}:{said}", "expected": label, "category": "early" if at < 2 else "late"}
        for at, (label, said) in enumerate(table)
    ]
    model = ScriptedModel(script=lambda chat: chat[-1].content[2:])
    result = apo.evaluate(prompt="Sort.", examples=rows, model=model, floors={"a": 50, "late": 60})
    assert result.breakdown["classes"]["b"] == pytest.approx(
        {"precision": 200 / 3, "recall": 100, "f1": 80, "support": 2}
    )
    assert result.breakdown["confusion"] == {"a": {"a": 1, "b": 1, "(not a label)": 1}, "b": {"b": 2}}
    assert result.breakdown["categories"]["early"] == {"score": 50, "rows": 2}
    assert len(result.failed_gates) == 1


SINGLE = [
    mean.Mean(),
    mean.ExactMatch(),
    classes.Precision(positive=1),
    classes.Recall(positive=1),
    classes.F1(positive=1),
    classes.MacroF1(),
    classes.BalancedAccuracy(),
    numeric.Tolerance(),
    numeric.Mae(),
    numeric.Rmse(),
    ordinal.Kappa(),
]
LISTS = [overlap.SetF1(), overlap.Jaccard(), overlap.SpanF1(), classes.MacroF1()]
tags = st.lists(st.sampled_from("abc"), unique=True)


def assert_well_behaved(metric, table, random):
    metric = metric.fit([outcome(1, expected).example for expected, _ in table])
    outcomes = [outcome(float(expected == answer), expected, answer) for expected, answer in table]
    assert 0 <= metric.score(outcomes) <= 100
    assert metric.score(random.sample(outcomes, len(outcomes))) == pytest.approx(metric.score(outcomes))
    assert metric.score([outcome(1, expected, expected) for expected, _ in table]) == 100
    if metric.additive:
        assert sum(metric.score([row]) for row in outcomes) / len(outcomes) == pytest.approx(metric.score(outcomes))


@given(st.lists(st.tuples(st.integers(1, 4), st.none() | st.integers(-9, 9))), st.randoms())
def test_single_answer_metrics_keep_their_range_in_any_row_order(table, random):
    for metric in SINGLE:
        assert_well_behaved(metric, [(1, 2), (2, 2), *table], random)


@given(st.lists(st.tuples(tags, st.none() | tags)), st.randoms())
def test_list_metrics_keep_their_range_in_any_row_order(table, random):
    for metric in LISTS:
        assert_well_behaved(metric, [(["a"], []), *table], random)
