"""What every flow has in common."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.settings import get_current_settings

from churn_tasks.flow_runs import flow_name
from churn_tasks.remedies import failing_plainly

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class _Flow(Flow[Arguments, Result]):
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """With no server to keep the run, Prefect would boot one that nobody can look at."""
        if get_current_settings().api.url:
            return super().__call__(*arguments, **keywords)
        given = inspect.signature(self.fn).bind(*arguments, **keywords).arguments
        function: Callable[..., Result] = self.fn
        return function(**self.validate_parameters(given))


def flow(
    name: str, **options: Any
) -> Callable[[Callable[Arguments, Result]], Flow[Arguments, Result]]:
    """A Prefect flow, which is a plain function wherever there is no Prefect server."""

    def decorate(function: Callable[Arguments, Result]) -> Flow[Arguments, Result]:
        @functools.wraps(function)
        def named(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            outer = flow_name.set(name)
            try:
                with failing_plainly():
                    return function(*arguments, **keywords)
            finally:
                flow_name.reset(outer)

        return _Flow(named, name=name, persist_result=False, **options)

    return decorate
