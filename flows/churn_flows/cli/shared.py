"""What every command shares: its options, its output and its exit status."""

import functools
import gc
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

if TYPE_CHECKING:
    from pydantic import BaseModel

    from churn.store.workspace import Workspace

app = typer.Typer(
    help="From a monthly customer extract to whom to contact, and what that should earn.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@dataclass(frozen=True)
class Options:
    folder: Path | None
    overrides: tuple[str, ...]
    as_json: bool
    stdout: TextIO

    def show(self, shown: "Shown") -> None:
        result, text = shown
        print(
            result.model_dump_json(indent=1) if self.as_json else text, file=self.stdout, flush=True
        )

    def open(self) -> "Workspace":
        from churn.store.workspace import Workspace
        from churn_tasks.tracking.database import relocate

        workspace = Workspace.open(self.folder, self.overrides)
        relocate(workspace)
        return workspace

    def for_flow(self) -> dict[str, Any]:
        from pydantic import SecretStr

        secrets = [SecretStr(each) for each in self.overrides]
        return {"workspace": str(self.open().folder), "overrides": secrets}


def _common(
    workspace: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="By default CHURN_WORKSPACE, else the current folder."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="SECTION.KEY=VALUE", help="Change a setting. Repeatable."),
    ] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COLUMN", help="The customer's id.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="Says who has left.")] = None,
    churned: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="What the label says of a leaver.")
    ] = None,
) -> Options:
    short = {"id": id_column, "label": label, "churned": ",".join(churned) if churned else None}
    given = [f"columns.{key}={value}" for key, value in short.items() if value is not None]
    return Options(workspace, (*(overrides or ()), *given), as_json, sys.stdout)


Shown = tuple["BaseModel", str]
"""A command's result, for scripts and for people."""


def command(function: Callable[..., Shown | None]) -> Callable[..., Shown | None]:
    """Registers a function whose first parameter is `Options` as a command."""
    common = inspect.signature(_common).parameters
    own = list(inspect.signature(function).parameters.values())[1:]

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        from churn.errors import PartlyRefused
        from churn_tasks.failures import explained
        from churn_tasks.proxies import bypass_proxy_on_loopback

        options = _common(**{name: arguments.pop(name) for name in common})
        _log_to_stderr()
        bypass_proxy_on_loopback()
        try:
            with redirect_stdout(sys.stderr):  # Libraries print.
                shown = function(options, **arguments)
        except Exception as failure:
            if not (error := explained(failure)):
                raise
            if options.as_json and isinstance(error, PartlyRefused):
                options.show((error.result, ""))
            elif options.as_json:
                print(json.dumps({"error": str(error)}))
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(error.status) from None
        if shown:
            options.show(shown)

    parameters = [*own, *common.values()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    app.command(short_help=function.__doc__)(run)  # Left to itself, Typer cuts it short.
    return function


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def _log_to_stderr() -> None:
    logger = logging.getLogger("churn")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if not any(isinstance(handler, _ToStderr) for handler in logger.handlers):
        logger.addHandler(_ToStderr())


@contextmanager
def loading_flows(options: Options | None = None) -> Iterator[None]:
    """Import flows inside this block: a Prefect server boots meanwhile, if they need one.

    A command's flow needs one only for a cluster, whose workers run Prefect's tasks.
    """
    from churn_flows.embedded import EmbeddedServer, configured, use_server

    # The command explains a refusal itself, where Prefect would log it too.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    needed = not options or options.open().settings.cluster.address
    server = EmbeddedServer() if needed and not configured() else None
    if server:
        use_server(server.url)
    gc.disable()  # Imports make no garbage, and collecting would take a fifth of their time.
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
    _log_to_stderr()
    if server:
        server.wait()


def existing(file: Path | None) -> str | None:
    from churn.errors import UsageError

    if file and not file.exists():
        raise UsageError(f"There is no file {file}. Check the path.")
    return str(file.absolute()) if file else None
