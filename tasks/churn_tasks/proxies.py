"""Keeping calls to this machine's own servers away from the user's proxy."""

import os
from urllib.request import getproxies

_LOOPBACK = ("127.0.0.1", "localhost")


def bypass_proxy_on_loopback() -> None:
    """For this process and all that it starts. Other hosts are reached as before."""
    proxies = getproxies()
    if not proxies or proxies.get("no") == "*":
        return
    hosts = dict.fromkeys([*proxies.get("no", "").split(","), *_LOOPBACK])
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, hosts))
    if not getproxies().keys() >= proxies.keys():  # Any variable hides macOS's system proxies.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in proxies.items()})
