"""Reading and classifying MLFLOW_TRACKING_URI, without connecting to it."""

import os
import re
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from studyrun.databases import sqlite_url

VARIABLE = "MLFLOW_TRACKING_URI"
_FILE_SCHEMES = ("", "file", "sqlite")
_DATABASE_SERVER_SCHEMES = ("postgresql", "mysql", "mssql")
_BARE_SERVICES = ("databricks", "databricks-uc", "uc")  # which would otherwise read as paths


def configured_uri() -> str | None:
    """Return MLFLOW_TRACKING_URI, or None if unset. A relative SQLite path is made absolute."""
    uri = os.environ.get(VARIABLE)
    if uri and (relative := re.fullmatch(r"sqlite:///([^/].*)", uri)):
        return f"{sqlite_url(Path.cwd())}/{relative[1]}"
    return uri or None


def is_service(uri: str) -> bool:
    """Whether a URI names an MLflow server or hosted service, rather than a file or database."""
    return _scheme(uri) not in _FILE_SCHEMES + _DATABASE_SERVER_SCHEMES


def names_this_machine(uri: str) -> bool:
    """Whether a URI is a file or a loopback address, which another host could not share."""
    if _scheme(uri) in _FILE_SCHEMES:
        return True
    host = urlsplit(uri).hostname
    if host is None:  # a database is then reached through a local socket
        return _scheme(uri) in _DATABASE_SERVER_SCHEMES
    try:
        address = ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _scheme(uri: str) -> str:
    """Without a database's driver, as in postgresql+psycopg2."""
    return uri if uri in _BARE_SERVICES else urlsplit(uri).scheme.partition("+")[0]
