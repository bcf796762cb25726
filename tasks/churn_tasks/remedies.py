"""Failures as a flow run shows them: in plain words, and in terms of the deployments' switches."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from churn.errors import ChurnError
from churn.formats import joined
from churn_tasks.failures import explained
from churn_tasks.flow_runs import flow_run

_DEPLOYMENTS = {"run": "churn-monthly", "score": "churn-score", "backfill": "churn-backfill"}
_COMMAND = r"(?:\b([Uu]se|[Rr]un) )?`churn (run|score|backfill)\b([^`]*)`"
_SETTING = r"(?<!deploy with )--set ('[^']+'|[\w.]+=(?:\.\.\.|\S*[^\s.,]))"
_FLAGS = {
    r"\bwith --accept\b": "with the switch `accept` on",
    r"(?:\badd )?--accept\b": "turn on the switch `accept`",
    r"\bpass --month\b": "set `month` to",
    r"\b([Pp])ass (?=--set )": r"\1ut ",
    _SETTING: r"\1 in churn.toml",
    r"--(id|label|churned)\b": r"the setting columns.\1",
    r"--(month|workspace)\b": r"the parameter `\1`",
}


def for_this_run(text: str) -> str:
    """A deployment's run was started from a page, where there are no flags to give."""
    run = flow_run()
    return naming_switches(text) if run and run.deployment_id else text


def naming_switches(text: str) -> str:
    text = re.sub(_COMMAND, _deployment, text)
    for flag, switch in _FLAGS.items():
        text = re.sub(flag, switch, text)
    return text


def _deployment(found: re.Match[str]) -> str:
    verb, command, words = found.groups()
    given = [f"`file` set to {file}" for file in re.findall(r"^ ([^-\s]\S*)", words)]
    given += [f"`month` set to {month}" for month in re.findall(r"--month (\S+)", words)]
    given += [f"the switch `{name}` on" for name in re.findall(r"--(accept|force)", words)]
    opens = re.search(r"(^|\. |\n)$", found.string[: found.start()])
    text = f"{'run ' if verb else ''}the deployment {_DEPLOYMENTS[command]}"
    return (text.capitalize() if opens else text) + (f" with {joined(given)}" if given else "")


@contextmanager
def failing_plainly() -> Iterator[None]:
    """Around a flow's body. Prefect logs a failure with a known cause once, with no traceback."""
    for name in ("prefect.flow_runs", "prefect.task_runs", "churn"):
        logging.getLogger(name).addFilter(_in_plain_words)  # It stays, for the engine's last words.
    try:
        yield
    except ChurnError as error:
        if (text := for_this_run(str(error))) == str(error):
            raise
        raise ChurnError(text) from None


def _in_plain_words(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    if known := error and explained(error):
        if not flow_run():  # The engine repeats it as it exits.
            return False
        record.msg, record.args, record.exc_info, record.exc_text = str(known), (), None, None
    elif str(record.msg).startswith("Finished in state Failed("):
        record.msg, record.args = "Finished in state Failed()", ()  # It would quote it all again.
    record.msg, record.args = for_this_run(record.getMessage()), ()
    return True
