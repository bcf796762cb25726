"""What every task has in common."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast

from churn_tasks.failures import explained, transient
from churn_tasks.flow_runs import flow_run

RETRY_SECONDS = (5.0, 20.0)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@contextmanager
def explaining_outages() -> Iterator[None]:
    """Gives a flow run that fails the message that the command would print."""
    try:
        yield
    except Exception as error:
        if (known := explained(error)) and known is not error:
            raise known from error
        raise


def step(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Work that is safe to repeat after an outage. In a flow run, it is a Prefect task."""

    @functools.wraps(function)
    def run(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if flow_run():
            return _task(function)(*arguments, **keywords)
        for seconds in RETRY_SECONDS:
            try:
                return function(*arguments, **keywords)
            except Exception as error:
                if not transient(error):
                    raise
            time.sleep(seconds)
        return function(*arguments, **keywords)

    return run


def _task(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    decorate = task(
        name=function.__name__.replace("_", " "),
        cache_policy=NO_CACHE,  # The workspace is the only cache.
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=list(RETRY_SECONDS),
        retry_condition_fn=_worth_retrying,
    )
    return cast(Callable[Arguments, Result], decorate(function))


def _worth_retrying(task: Any, run: Any, state: Any) -> bool:
    return isinstance(state.data, BaseException) and transient(state.data)
