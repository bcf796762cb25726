"""Runs the benchmarks, and replaces their sections of the docs. Nothing else should be running."""

import argparse
import importlib
import os
import platform
import re

import psutil

from benchmarks.harness import CHECKOUT

_PAGES = {
    **dict.fromkeys(("quality", "scoring", "commands", "months", "scale"), "benchmarks.md"),
    **dict.fromkeys(("campaigns", "cluster", "tables", "events"), "benchmarks.md"),
    **dict.fromkeys(("offers", "uplift"), "benchmarks.md"),
    "companies": "benchmarks.md",
    "survival": "benchmarks.md",
    "studies": "studies.md",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(_PAGES)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small sizes; prints, writes nothing")
    arguments = parser.parse_args()
    for name in arguments.names or _PAGES:
        section = importlib.import_module(f"benchmarks.{name}").measure(arguments.quick)
        print(section, flush=True)
        if not arguments.quick:
            _replace(_PAGES[name], name, section)
            _replace("benchmarks.md", "machine", _machine())


def _replace(page: str, name: str, section: str) -> None:
    path, start, end = CHECKOUT / "docs" / page, f"<!-- {name} -->", f"<!-- /{name} -->"
    before, _, after = re.split(f"({start}.*{end})", path.read_text(), flags=re.DOTALL)
    path.write_text(f"{before}{start}\n{section.strip()}\n{end}{after}")


def _machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    return (
        f"Measured on {os.cpu_count()} {platform.machine()} cores with {memory:.0f} GiB of memory, "
        f"{platform.system()}, Python {platform.python_version()} and the pinned libraries."
    )


main()
