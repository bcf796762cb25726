"""Telling a database's outage, which waiting mends, from an error that lasts.

The classes of Python's database API cannot: drivers raise `OperationalError` for both.
"""

import re
import sqlite3

import sqlalchemy as sa

_SQLITE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL)
_MYSQL = (
    *(1040, 1203),  # Too many connections.
    *(1053, 1317, 1927),  # Shutting down, interrupted, killed.
    *(1205, 1213),  # A lock's timeout, a deadlock.
    *(1158, 1159, 1160, 1161),  # The network, as the server sees it.
    *(2002, 2003, 2005, 2006, 2013, 2055, 4031),  # No connection, or a lost one.
)
_SQLSTATES = (
    "08",  # The connection.
    "40",  # A transaction that was rolled back, as in a deadlock.
    "53",  # No room, memory or free connection.
    "55P03",  # A lock that is not available.
    "57",  # An operator's intervention, such as a shutdown.
    "58",  # The server's own system.
    "HYT",  # ODBC's timeouts.
)
# libpq gives no SQLSTATE for a failed login, so its words must do. FATAL marks a server's answer.
_BUSY = re.compile(r"database system is|too many|connection slots|no more conn|terminating", re.I)
_REFUSED = re.compile(
    r"FATAL|(?i:authentication failed|no password|does not exist|denied|login failed"
    r"|not support SSL|certificate|invalid .* value)"
)


def is_outage(dialect: sa.Dialect, error: BaseException) -> bool:
    """`error` is the driver's own."""
    first = error.args[0] if error.args else None
    if dialect.name == "sqlite":
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _SQLITE
    if dialect.name in ("mysql", "mariadb"):
        return (getattr(error, "errno", None) or first) in _MYSQL
    driver = dialect.loaded_dbapi
    if not isinstance(error, driver.OperationalError | driver.InterfaceError):
        return False
    # As psycopg, psycopg2 and pyodbc give it.
    for code in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None), first):
        if isinstance(code, str) and re.fullmatch(r"[0-9A-Z]{5}", code):
            return code.startswith(_SQLSTATES)
    return bool(_BUSY.search(str(error))) or not _REFUSED.search(str(error))
