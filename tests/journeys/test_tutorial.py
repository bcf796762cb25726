import re
import shlex
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_the_tutorials_commands_print_what_it_shows(churn, monkeypatch):
    churn.folder.mkdir()
    monkeypatch.chdir(churn.folder)
    shown = "".join(re.findall(r"```console\n(.*?)```", TUTORIAL.read_text(), re.S))
    steps = [step.splitlines() for step in shown.split("$ churn ")[1:]]
    assert {"run", "sent", "status"} <= {command.split()[0] for command, *_ in steps}
    for command, *lines in steps:
        result = churn.call(*shlex.split(command))
        assert result.exit_code == 0, result.output
        assert [line for line in lines if line not in result.stdout] == [], result.stdout
