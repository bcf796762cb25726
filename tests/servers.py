"""A team's servers, as real programs on loopback. Each ends with its `with` block."""

import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import httpx

from tests.conftest import PATIENCE, missing, until

HOST = "127.0.0.1"
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_reserved = []


def program(name):
    search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return shutil.which(name, path=search) or missing(f"{name} is not on PATH")


def free_ports(count):
    """Ports that stay free while a server starts, or is down.

    They lie below those that the system hands out, and each one's UDP twin is held, which keeps
    it from any other process that runs these tests.
    """
    ports = []
    while len(ports) < count:
        port, twin = 20_000 + secrets.randbelow(10_000), socket.socket(type=socket.SOCK_DGRAM)
        try:
            twin.bind((HOST, port))
            socket.create_server((HOST, port)).close()
        except OSError:
            twin.close()
        else:
            _reserved.append(twin)
            ports.append(port)
    return ports


def answers(url):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5).close()
    return True


class Prefect:
    """A Prefect server's API."""

    def __init__(self, url):
        self.url = url

    def ask(self, method, path, body=None):
        """A server on SQLite answers 503 while it is busy, as its own clients expect."""

        def answered():
            options = {"json": body, "timeout": PATIENCE, "trust_env": False}
            answer = httpx.request(method, f"{self.url}/{path}", **options)
            return answer.status_code != 503 and answer

        return until(answered)

    def get(self, path):
        return self.ask("GET", path).raise_for_status().json()

    def all(self, kind, **body):
        return self.ask("POST", f"{kind}/filter", body).raise_for_status().json()

    def start(self, flow, **body):
        deployment = self.get(f"deployments/name/churn-{flow}/churn")
        return self.ask("POST", f"deployments/{deployment['id']}/create_flow_run", body)

    def log(self, run):
        """As far as it has come: logs and task runs reach the server later than a run's state."""
        entries = self.all("logs", logs={"flow_run_id": {"any_": [run["id"]]}})
        return "\n".join(each["message"] for each in entries)

    def ended(self, run):
        def final():
            state = self.get(f"flow_runs/{run['id']}")["state"]
            return state["type"] not in ("SCHEDULED", "PENDING", "RUNNING") and state

        return until(final)


class Server:
    """A program in a process group of its own. `ready` fails or is false until it serves."""

    def __init__(self, words, folder, ready=lambda: True, env=None, url=None, **options):
        self.words, self.ready, self.url = list(map(str, words)), ready, url
        self.log = Path(folder) / f"{Path(self.words[0]).name}-{secrets.token_hex(4)}.log"
        self.options = {"cwd": folder, "env": os.environ | QUIET | (env or {}), **options}

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.words, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if self.ready():
                    return self
            time.sleep(0.1)
        self.stop()
        raise RuntimeError(f"{self.words[0]} did not start:\n{self.log.read_text()[-3000:]}")

    def stop(self, how=signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, how)
        self.process.wait()

    __enter__ = start

    def __exit__(self, *error):
        self.stop()


@contextmanager
def stand_in(answer):
    """An HTTP server with a `url`, which keeps its `requests`.

    `answer(request)` gives the status, the headers and the body.
    """

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = SimpleNamespace(
                method=self.command, path=self.path, headers=self.headers, body=body
            )
            server.requests.append(request)
            status, headers, body = answer(request)
            self.send_response_only(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = do_CONNECT = respond

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        server.url, server.requests = f"http://{HOST}:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def forwarded(request, url):
    """What the server at `url` answers to a request that a `stand_in` got."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"))
    connection.request(request.method, request.path, request.body, dict(request.headers))
    with connection.getresponse() as response:
        headers = {k: v for k, v in response.getheaders() if k != "Transfer-Encoding"}
        answer = response.status, headers, response.read()
    connection.close()
    return answer


@contextmanager
def scratch():
    # Not under pytest's folder, which only its owner may enter: PostgreSQL may be another user.
    with tempfile.TemporaryDirectory(prefix="churn-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


@contextmanager
def postgres():
    """Yields a SQLAlchemy URL, with a password. pg_hba.conf rejects the user `stranger`."""
    initdb, server, is_ready = program("initdb"), program("postgres"), program("pg_isready")
    (port,), password = free_ports(1), secrets.token_hex(12)
    with scratch() as folder:
        (folder / "password").write_text(password)
        user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = {"user": "nobody"}
            shutil.chown(folder, **user)
        create = [initdb, "-D", "data", "-U", "churn", "-E", "UTF8", "--no-locale", "--no-sync"]
        create += ["--auth", "scram-sha-256", "--pwfile", "password"]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **user)
        rules = folder / "data" / "pg_hba.conf"
        rules.write_text(f"host all stranger all reject\n{rules.read_text()}")
        words = [server, "-D", "data", "-h", HOST, "-p", port, "-k", "", "-F"]
        probe = [is_ready, "-q", "-h", HOST, "-p", str(port)]
        with Server(words, folder, lambda: not subprocess.call(probe), **user) as running:
            try:
                yield f"postgresql+psycopg://churn:{password}@{HOST}:{port}/postgres"
            finally:
                running.stop(signal.SIGQUIT)  # Lets it end its children and free shared memory.


def new_database(url, name):
    """The URL of a new database on the server at `url`."""
    import sqlalchemy

    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    engine.dispose()
    return f"{url.rpartition('/')[0]}/{name}"


@contextmanager
def prefect_server(database_url=None):
    """Yields the API's URL. The database is SQLite, or the one at a URL from `postgres`."""
    (port,) = free_ports(1)
    url = f"http://{HOST}:{port}/api"
    with scratch() as folder:
        database = database_url or f"sqlite+aiosqlite:///{folder}/prefect.db"
        env = {
            "PREFECT_HOME": str(folder),
            "PREFECT_API_URL": url,
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": database.replace("+psycopg", "+asyncpg"),
        }
        words = [program("prefect"), "server", "start", "--host", HOST, "--port", port]
        with Server(words, folder, lambda: answers(f"{url}/health"), env):
            yield url


@contextmanager
def mlflow_server(database_url=None, artifacts=None, env=None):
    """Yields a `Server` with a `url`. Artifacts pass through it, to a folder or an S3 URL."""
    (port,) = free_ports(1)
    url = f"http://{HOST}:{port}"
    with scratch() as folder:
        words = [program("mlflow"), "server", "--host", HOST, "--port", port, "--workers", 1]
        words += ["--artifacts-destination", artifacts or folder / "artifacts"]
        env = (env or {}) | {
            "MLFLOW_BACKEND_STORE_URI": database_url or f"sqlite:///{folder}/mlflow.db",
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        with Server(words, folder, lambda: answers(f"{url}/health"), env, url) as server:
            yield server


@contextmanager
def seaweedfs(bucket="churn"):
    """Yields a `Server` with one bucket. Its `env`, or `client` for s3fs, lets one in."""
    import s3fs

    weed, key, secret = program("weed"), secrets.token_hex(8), secrets.token_hex(16)
    names = [f"{part}.port{kind}" for part in _WEED_PARTS for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    url = f"http://{HOST}:{ports['s3.port']}"
    client = {"key": key, "secret": secret, "endpoint_url": url, "use_listings_cache": False}

    def takes_objects():
        answers(f"{url}/healthz")
        store = s3fs.S3FileSystem(**client)
        if not store.exists(bucket):
            store.mkdir(bucket)
        store.pipe_file(f"{bucket}/ready", b"yes")
        store.rm_file(f"{bucket}/ready")
        return True

    with scratch() as folder:
        keys = [{"accessKey": key, "secretKey": secret}]
        team = {"name": "team", "credentials": keys, "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [team]}))
        words = [weed, "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}", "-s3"]
        words += [f"-{name}={port}" for name, port in ports.items()]
        words += ["-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        words += [f"-{part}.localSocket={folder}/{part}.sock" for part in ("s3", "filer")]
        words += ["-master.volumeSizeLimitMB=1000", "-volume.max=50", "-master.raftHashicorp"]
        with Server(words, folder, takes_objects, url=url) as server:
            server.client = client
            server.env = QUIET | {
                "AWS_ENDPOINT_URL": url,
                "AWS_ACCESS_KEY_ID": key,
                "AWS_SECRET_ACCESS_KEY": secret,
                "AWS_DEFAULT_REGION": "us-east-1",
            }
            yield server


_WEED_PARTS = ("master", "volume", "filer", "s3")


@contextmanager
def dask_cluster(workers=2, env=None):
    """Yields the scheduler, a `Server` with a `url` and single-threaded `workers`."""
    from distributed import Client

    (port,) = free_ports(1)
    url, dask = f"tcp://{HOST}:{port}", program("dask")
    hidden = ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0"]

    def listens():
        socket.create_connection((HOST, port)).close()
        return True

    with scratch() as folder, ExitStack() as running:
        words = [dask, "scheduler", "--port", port, *hidden]
        scheduler = running.enter_context(Server(words, folder, listens, env, url))
        words = [dask, "worker", url, "--nthreads", 1, "--no-nanny", *hidden]
        words += ["--local-directory", folder, "--memory-limit", 0]
        scheduler.workers = [
            running.enter_context(Server(words, folder, env=env)) for _ in range(workers)
        ]
        with Client(url, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=PATIENCE)
        yield scheduler
