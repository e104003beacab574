"""The PostgreSQL and Redis servers that a repository's CI or compose file starts for its tests."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from posixpath import basename, dirname

from stress_stack.backends.ci import ci_jobs
from stress_stack.backends.config_files import (
    ConfigFiles,
    Table,
    items,
    join,
    lookup,
    string,
    strings,
    table,
)
from stress_stack.domain.files import Files
from stress_stack.domain.runner_protocol import Service
from stress_stack.sandbox.process_setup import USER

_POSTGRES, _REDIS = "postgresql", "redis-server"
_PORTS = {_POSTGRES: "5432", _REDIS: "6379"}
_IMAGES = {
    _POSTGRES: re.compile(r"(?:.*/)?(?:postgres(?:ql)?|postgis|pgvector)(?::(?:pg)?(\d*).*)?"),
    _REDIS: re.compile(r"(?:.*/)?(?:redis(?:-server)?|valkey)(?::().*)?"),
}
_COMPOSE = re.compile(r"(?:docker-)?compose(?:[.-][\w-]+)*\.ya?ml")
_ABOUT_A_SERVER = re.compile(
    r"(?:^|_)(?:PG|POSTGRES|DB|DATABASE|SQL|REDIS|CACHE|BROKER|CELERY|DATASOURCE)", re.IGNORECASE
)
_MAPPED_PORT = re.compile(r"\$\{\{\s*job\.services\.[\w-]+\.ports\[['\"]?(\d+)['\"]?\]\s*\}\}")
_REFERENCE = re.compile(r"\$\{\{\s*env\.(\w+)\s*\}\}|\$\{(\w+)(?::?[-?]([^{}]*))?\}|\$(\w+)")
# PostgreSQL refuses to run as root, which a harness's verifier may be.
_START_POSTGRES = """\
set -e; home=$(mktemp -d); chmod 777 "$home"; cd "$home"
if [ "$(id -u)" = 0 ]; then as="setpriv --reuid {account} --regid {account} --clear-groups"; fi
$as initdb --no-sync --auth=trust --encoding=UTF8 --username=postgres data
printf '%s\\n' {statements} | $as postgres --single -F -D data postgres
exec $as postgres -F -D data -p {port} -k /tmp -c listen_addresses=localhost \
-c shared_buffers=32MB -c synchronous_commit=off -c full_page_writes=off"""


@dataclass(frozen=True)
class DeclaredServices:
    origin: str
    """The file that declares them."""
    services: tuple[Service, ...]
    programs: tuple[str, ...]
    """The packages that have the servers, each with the major version that is declared."""
    variables: tuple[tuple[str, str], ...]
    """Those that lead the tests to the servers, with localhost for each one's host."""


@dataclass(frozen=True)
class _Server:
    program: str
    version: str
    hosts: frozenset[str]
    port: str
    settings: Mapping[str, str]


def declared_services(files: Files, root: str) -> DeclaredServices | None:
    """CI comes first, since it says how the tests are really run."""
    top = ConfigFiles(files, "")
    for origin, containers, given in (*_in_ci(top), *_in_compose(top, root)):
        servers = {s.program: s for name in containers if (s := _server(name, containers, given))}
        if servers:
            variables = _variables(given, list(servers.values()))
            return DeclaredServices(
                origin,
                tuple(_service(server, variables) for server in servers.values()),
                tuple(f"{s.program}={s.version}".rstrip("=") for s in servers.values()),
                tuple(sorted(variables.items())),
            )
    return None


def _in_ci(top: ConfigFiles) -> Iterator[tuple[str, Table, dict[str, str]]]:
    for job in sorted(ci_jobs(top), key=lambda job: job.is_side_job):
        yield job.origin, job.services, _pairs(job.variables)


def _in_compose(top: ConfigFiles, root: str) -> Iterator[tuple[str, Table, dict[str, str]]]:
    """One that is named for tests comes first. The other containers' variables are the tests'."""
    near = (p for p in top.files if dirname(p) in ("", root) and _COMPOSE.fullmatch(basename(p)))
    for path in sorted(near, key=lambda path: ("test" not in basename(path), len(path), path)):
        containers, given = table(top.yaml(path), "services"), dict[str, str]()
        for name in (".env.example", ".env.sample", ".env"):
            given |= _pairs(top.text(join(dirname(path), name)))
        for container in containers.values():
            for name in strings(container, "env_file"):
                given |= _pairs(top.text(join(dirname(path), name)))
            given |= _expanded(_pairs(lookup(container, "environment")), given)
        yield path, containers, given


def _server(name: str, containers: Table, given: Mapping[str, str]) -> _Server | None:
    container = containers[name]
    image = _REFERENCE.sub(lambda found: found[3] or "", string(container, "image"))
    for program, pattern in _IMAGES.items():
        if found := pattern.fullmatch(image):
            own = _pairs(lookup(container, "env") or lookup(container, "environment"))
            settings = _expanded({**given, **own}, given)
            ports = " ".join(map(str, items(container, "ports")))
            mapped = re.search(rf"(\d+):{_PORTS[program]}\b", ports)
            hosts = frozenset({name, string(container, "alias") or name})
            # A test in a container reaches the server by its name, and then not by a mapped port.
            is_named = any(_at_localhost(value, hosts) != value for value in given.values())
            port = mapped[1] if mapped and not is_named else _PORTS[program]
            return _Server(program, found[1] or "", hosts, port, settings)
    return None


def _service(server: _Server, variables: Mapping[str, str]) -> Service:
    if server.program == _REDIS:
        found = (re.match(r"redis://[^:/]*:([^@/]+)@", value) for value in variables.values())
        password = [word for each in found if each for word in ("--requirepass", each[1])][:2]
        command = ["redis-server", "--port", server.port, "--bind", "127.0.0.1", "--save", ""]
        ready = f"redis-cli -p {server.port} ping | grep -q -e PONG -e NOAUTH"
        return Service("Redis", shlex.join([*command, "--dir", "/tmp", *password]), ready)
    user = server.settings.get("POSTGRES_USER") or "postgres"
    database = server.settings.get("POSTGRES_DB") or user
    roles = [f"CREATE ROLE {_quoted(name)} SUPERUSER LOGIN" for name in sorted({user, USER})]
    databases = [f"CREATE DATABASE {_quoted(name)}" for name in sorted({database, user})]
    wanted = [line for line in (*roles, *databases) if '"postgres"' not in line]
    start = _START_POSTGRES.format(account=USER, statements=shlex.join(wanted), port=server.port)
    return Service("PostgreSQL", start, f"pg_isready -h localhost -p {server.port}")


def _quoted(name: str) -> str:
    return '"' + " ".join(name.replace('"', '""').split()) + '"'


def _variables(given: Mapping[str, str], servers: list[_Server]) -> dict[str, str]:
    hosts = frozenset(host for server in servers for host in server.hosts)
    found = {}
    for name, value in _expanded(given, given).items():
        is_address = re.match(r"(?:jdbc:)?(?:postgres|psql|redis)[\w+]*://", value)
        if (is_address or _ABOUT_A_SERVER.search(name)) and name.isidentifier():
            is_host = "://" in value or re.search(r"(?i)HOST|SERVER|ADDR", name)
            found[name] = _at_localhost(value, hosts) if is_host else value
    return found


def _at_localhost(value: str, hosts: frozenset[str]) -> str:
    names = "|".join(map(re.escape, sorted(hosts)))
    if "://" in value:
        return re.sub(rf"(://(?:[^/@]*@)?)(?:{names})(?![^/@]*@)(?=[:/]|$)", r"\1localhost", value)
    return re.sub(rf"^(?:{names})(?=:\d+$|$)", "localhost", value)


def _pairs(given: object) -> dict[str, str]:
    """From a mapping, or from lines of `NAME=value`."""
    if isinstance(given, Mapping):
        return {name: value for name, value in given.items() if isinstance(value, str)}
    found = (re.fullmatch(r"(?:export )?(\w+)=(.*)", line) for line in strings(given))
    return {each[1]: each[2].strip("\"'") for each in found if each}


def _expanded(variables: Mapping[str, str], known: Mapping[str, str]) -> dict[str, str]:
    """Without those that refer to something unknown, such as a secret."""

    def value(found: re.Match[str]) -> str:
        other = known.get(found[1] or found[2] or found[4], "$")
        return other if "$" not in other else found[3] or "$"

    filled = {n: _REFERENCE.sub(value, _MAPPED_PORT.sub(r"\1", v)) for n, v in variables.items()}
    return {name: text for name, text in filled.items() if "$" not in text and "\0" not in text}
