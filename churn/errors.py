"""The failures that are the user's to mend. Each states its cause and its remedy."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from churn.record import Record


class ChurnError(Exception):
    """A failure that is explained without a traceback, and never retried."""

    status = 1


class UsageError(ChurnError):
    """A wrong command or setting."""

    status = 2


class NoExtract(UsageError):
    """Nothing to find the columns in."""


class Unavailable(ChurnError, ConnectionError):
    """A server that is down or busy. Unlike the other explained failures, it is retried."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Import an extra's libraries inside this block."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f"{feature} needs the library {error.name}, which is not installed. "
            f'Run `pip install ".[{extra}]"` in your clone of the project.'
        ) from None


class Finding(Record):
    """One reason to refuse a file. Only its `title` may leave the workspace and the terminal."""

    check: str
    """A short fixed name, such as `unit_changed`."""
    column: str | None = None
    expected: str
    found: str
    remedy: str
    lines: tuple[int, ...] = ()
    acceptable: bool = False
    """Whether the change could be real, so that `--accept` may take it in."""

    @property
    def title(self) -> str:
        """All of it that MLflow may be told."""
        return self.check.replace("_", " ") + (f" in '{self.column}'" if self.column else "")

    def __str__(self) -> str:
        where = f"Column '{self.column}': expected" if self.column else "Expected"
        plural = "s" if len(self.lines) > 1 else ""
        lines = f" (line{plural} {', '.join(map(str, self.lines))})" if self.lines else ""
        accept = " If the change is real, run again with --accept." if self.acceptable else ""
        return f"{where} {self.expected}, found {self.found}{lines}. {self.remedy}{accept}"


class Refusal(ChurnError):
    """Data that would mislead."""

    status = 3

    def __init__(self, file: str, findings: Iterable[Finding]) -> None:
        self.file = file
        self.findings = tuple(findings)
        super().__init__(file, self.findings)

    def __str__(self) -> str:
        return "\n".join([f"{self.file} is refused.", *(f"- {each}" for each in self.findings)])


class Damaged(ChurnError):
    """One of the product's own files, whose path is the argument, cannot be read."""

    def __str__(self) -> str:
        return f"{self.args[0]} is damaged. Restore it from a backup."


class NothingToLearn(ChurnError):
    """A month that is skipped, because too few outcomes were known at its end."""


class PartlyRefused(ChurnError):
    """A backfill that built all it could, but had to refuse some months."""

    status = 3

    def __init__(self, message: str, result: Record, refusals: Mapping[str, Refusal] = {}) -> None:
        self.result = result
        self.refusals = refusals
        """By month, those that this backfill met itself."""
        super().__init__(message, result)

    def __str__(self) -> str:
        return str(self.args[0])
