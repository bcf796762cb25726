"""Where a workspace keeps its opt-outs."""

from upath import UPath

from churn.data.reading.optouts import is_opt_out_file
from churn.files import children


def opt_out_files(root: UPath) -> list[UPath]:
    """Those beside `churn.toml`, and those that were delivered with the extracts."""
    folders = root, root / "incoming"
    return [path for each in folders for path in children(each) if is_opt_out_file(path.name)]
