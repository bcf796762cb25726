"""What every task has in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ParamSpec, TypeVar, cast

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State

from churn_tasks.failures import explained, transient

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


def _worth_retrying(task: Any, run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, BaseException) and transient(state.data)


def step(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A Prefect task that is safe to repeat. The workspace is its only cache."""
    decorate = task(
        name=function.__name__.replace("_", " "),
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=2,
        retry_delay_seconds=[5, 20],
        retry_condition_fn=_worth_retrying,
    )
    return cast(Callable[Arguments, Result], decorate(function))
