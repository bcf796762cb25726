import re

import pytest
from typer.testing import CliRunner

from churn.compare.contest import Contest
from churn.compare.methods import METHODS
from churn.compare.records import MONTHLY
from churn.compare.words import headline
from churn_flows.cli.main import app
from tests.churn.compare.test_results import ECONOMICS, guesses


@pytest.mark.parametrize(
    ("skills", "said"),
    [
        ({"fair": 1, "bad": 0}, "is best: log loss 0.1.*, against 0.[34].* for fair"),
        ({"equal": 2.5, "bad": 0}, "beats 1 method, and is within noise of equal: "),
        ({"equal": 2.5}, "is within noise of equal: "),
        ({"great": 4, "bad": 0}, "is beaten by great: "),
    ],
)
def test_the_headline_tells_a_win_from_a_tie_and_a_loss(cases, skills, said):
    contest = Contest("file", cases)
    for name, skill in {MONTHLY: 2.5, **skills}.items():
        contest.predictions[name] = guesses(cases, name, skill)
    assert re.match(f"The monthly model {said}", headline(contest.judge(ECONOMICS)))


def test_the_help_names_every_method():
    shown = CliRunner().invoke(app, ["compare", "--help"]).output
    assert set(METHODS) <= set(re.findall(r"\w+", shown))
