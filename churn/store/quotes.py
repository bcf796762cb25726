"""Striking ids out of the messages that quote them: validation pages, and what servers logged."""

import html
import re
import sqlite3
from collections.abc import Collection
from contextlib import closing
from pathlib import Path

_QUOTE = r"(?:\\?'|&#39;)"
_QUOTED = re.compile(
    rf"(?:(?<=')|(?<=&#39;))((?:(?!{_QUOTE}).){{1,200}})"
    rf"(?:({_QUOTE} is now {_QUOTE})((?:(?!{_QUOTE}).){{1,200}}))?(?={_QUOTE})"
)
_ERASED = "(erased)"
_PATIENCE = 60


def without_quoted(text: str, ids: Collection[str]) -> str:
    """Where a message says that `'7' is now 'C7'`, both go if either does."""

    def struck(quoted: re.Match[str]) -> str:
        first, between, second = quoted.groups("")
        if html.unescape(first) not in ids and html.unescape(second) not in ids:
            return quoted[0]
        return _ERASED + (between + _ERASED if between else "")

    return _QUOTED.sub(struck, text)


def is_database(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(16) == b"SQLite format 3\0"


def strike_in_database(file: Path, ids: Collection[str], dry_run: bool) -> int:
    """Gives the number of cells that quoted one. The server may be running."""
    with closing(sqlite3.connect(file, _PATIENCE, isolation_level=None)) as database:
        database.create_function("struck", 1, lambda text: without_quoted(text, ids))
        columns = database.execute(
            "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
            "WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%'"
        ).fetchall()
        count = 0
        for table, column in (map(_identifier, names) for names in columns):
            where = (
                f"CASE WHEN typeof({column}) = 'text' AND instr({column}, '''') "
                f"THEN struck({column}) != {column} END"
            )
            found = database.execute(f"SELECT count(*) FROM {table} WHERE {where}").fetchone()[0]
            if found and not dry_run:
                database.execute(f"UPDATE {table} SET {column} = struck({column}) WHERE {where}")
            count += found
        if not dry_run and (count or _quoted_in_bytes(file, ids)):
            database.execute("VACUUM")  # What was deleted stays in the file until then.
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("it is busy")
    return count


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quoted_in_bytes(file: Path, ids: Collection[str]) -> bool:
    files = [each for each in (file, file.with_name(f"{file.name}-wal")) if each.exists()]
    texts = (each.read_bytes().decode(errors="replace") for each in files)
    return any(without_quoted(text, ids) != text for text in texts)
