"""Where a workspace keeps its opt-outs."""

from upath import UPath

from churn.data.reading.erased import ERASED_FILE
from churn.data.reading.optouts import is_opt_out_file
from churn.files import children


def opt_out_files(root: UPath) -> list[UPath]:
    """Those beside `churn.toml` or delivered with the extracts, and the hashes of erased ones."""
    folders, erased = (root, root / "incoming"), root / "state" / ERASED_FILE
    files = [path for each in folders for path in children(each) if is_opt_out_file(path.name)]
    return files + [erased] * erased.exists()
