"""The value of a setting that only names where it is kept."""

import os
import re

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

    try:
        block = Secret.load(name)
    except ValueError:
        raise UsageError(
            f"{setting} names the secret block '{name}', which Prefect does not have. Create it, "
            "and set PREFECT_API_URL to the server that holds it."
        ) from None
    assert isinstance(block, Secret)
    return str(block.get())
