"""The command's errors, in terms of the Python arguments."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from churn.errors import ChurnError, Refusal

_ARGUMENTS = {
    r"--set ([\w.]+)=(\w+) --set ([\w.]+)=(\w+)": r'settings={"\1": "\2", "\3": "\4"}',
    r"--set ([\w.]+)=(\w+)": r'settings={"\1": "\2"}',
    r"--set\b": "settings",
    r"--id ''": 'id=""',
    r"--accept\b": "accept=True",
    r"--(id|label|churned|month)\b": r"the argument \1",
    r"\bin churn\.toml": "in settings",
    r" If this is the first of many months[^`]*`churn backfill`\.": "",
    r" If this file only holds customers [^`]*`churn score`[^.]*\.": "",
}


@contextmanager
def naming_arguments() -> Iterator[None]:
    try:
        yield
    except ChurnError as error:
        text = str(error)
        for flag, argument in _ARGUMENTS.items():
            text = re.sub(flag, argument, text)
        kind = ChurnError if isinstance(error, Refusal) else type(error)
        raise (error if text == str(error) else kind(text)).with_traceback(None) from None
