"""The value of a setting that only names where it is kept."""

import os
import re
from contextlib import suppress

from churn.errors import UsageError

_REFERENCE = re.compile(r"(env|secret):([\w-]+)")


def revealed(setting: str, value: str) -> str:
    """The value itself, or what `env:VARIABLE` or `secret:BLOCK` stands for."""
    if not (reference := _REFERENCE.fullmatch(value)):
        return value
    kind, name = reference.groups()
    if kind == "env":
        if not os.environ.get(name):
            raise UsageError(f"{setting} names the variable {name}, which is not set. Export it.")
        return os.environ[name]
    from prefect.blocks.system import Secret
    from prefect.settings import get_current_settings

    if get_current_settings().api.url:  # Or Prefect would boot a server to look in.
        with suppress(ValueError):
            block = Secret.load(name)
            assert isinstance(block, Secret)
            return str(block.get())
    raise UsageError(
        f"{setting} names the secret block '{name}', which Prefect does not have. Create it, "
        "and set PREFECT_API_URL to the server that holds it."
    )
