import hashlib

import pytest
from upath import UPath

from churn.store.digests import content_digest
from churn.store.workspace import Workspace


@pytest.mark.parametrize("size", [10, 2**23])
def test_a_file_of_ordinary_size_has_its_sha256(tmp_path, size):
    (tmp_path / "file").write_bytes(content := b"x" * size)
    digest = content_digest(Workspace.open(tmp_path), UPath(tmp_path / "file"))
    assert digest == hashlib.sha256(content).hexdigest()


def test_a_byte_changed_anywhere_in_a_large_file_changes_its_digest(tmp_path):
    workspace, size, digests = Workspace.open(tmp_path), 2**26 + 5, set()
    for place in (0, 2**26 - 1, 2**26, size - 1):
        with (path := UPath(tmp_path / str(place))).open("wb") as file:
            file.truncate(size)
            file.seek(place)
            file.write(b"x")
        digests.add(content_digest(workspace, path))
    assert len(digests) == 4
