from apo_example import Checklist

from apo.testing import check_technique


def test_checklist_conforms() -> None:
    check_technique(Checklist())
