"""Starting Maven or Gradle with the sandbox's certificates and proxies, and fetching jars."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
import shutil
import ssl
import struct
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.sax.saxutils import escape

from stress_stack.backends.java.runner.model import JARS

DOWNLOADS = "/downloads/java"
_PROGRAMS = {"maven": "mvn", "gradle": "gradle"}
_ARGUMENTS = {
    "maven": (
        *("-B", "-U", "-T1", "--no-transfer-progress", f"-Dmaven.repo.local={DOWNLOADS}/maven"),
        "-Daether.connector.http.useSystemProperties=true",
        # Several sandboxes may share the download cache.
        "-Daether.syncContext.named.factory=file-lock",
        "-Daether.syncContext.named.nameMapper=file-gav",
    ),
    "gradle": (
        *("--no-daemon", "--console=plain", "--no-parallel", "--no-build-cache"),
        *("-g", f"{DOWNLOADS}/gradle", "-Dorg.gradle.configuration-cache=false"),
        *("-Dorg.gradle.unsafe.isolated-projects=false", "-Dorg.gradle.configureondemand=false"),
    ),
}
_NETWORK_FAILURE = re.compile(
    r"(?:Read|Connect(?:ion)?) timed out|Connection (?:reset|refused)|status code:? (?:429|5\d\d)"
)
_POM = """\
<project><modelVersion>4.0.0</modelVersion>
<groupId>local</groupId><artifactId>jars</artifactId><version>1</version>
<repositories>{repositories}</repositories>
<build><plugins><plugin><artifactId>maven-dependency-plugin</artifactId><version>3.8.1</version>
<configuration><artifactItems>{items}</artifactItems></configuration>
</plugin></plugins></build></project>"""
_ITEM = """<artifactItem><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>
<classifier>{}</classifier><outputDirectory>.</outputDirectory><destFileName>{number}</destFileName>
</artifactItem>"""
_GRADLE_BUILD = """\
def (names, addresses) = new groovy.json.JsonSlurper().parse(file('wanted.json'))
repositories { mavenCentral(); addresses.each { address -> maven { url = address } } }
// The name tells the file. With a module's metadata, Gradle would want a variant chosen.
repositories.each { it.metadataSources { artifact() } }
names.eachWithIndex { name, number ->
    def jar = configurations.detachedConfiguration(dependencies.create(name + '@jar')).singleFile
    file("$number").bytes = jar.bytes
}"""


class ToolError(Exception):
    """The message says why, and begins with "network timeout" if trying again may help."""

    def __init__(self, log: str) -> None:
        wrong = re.findall(r"(?s)\* What went wrong:\n(.*?)\n\n\* Try", log)
        lines = wrong[:1] or re.findall(r"(?m)^\[(?:ERROR|FATAL)\] +(\S.*)", log)[:4]
        text = "\n".join(lines or log.strip().splitlines()[-8:])[:1500]
        is_offline = re.search(r"name resolution|Name or service not known|UnknownHost", text)
        super().__init__("network timeout: " * bool(is_offline or is_transient(text)) + text)


def is_transient(log: str) -> bool:
    return _NETWORK_FAILURE.search(log) is not None


def home_of(tool: str) -> Path:
    """Without an image, the sandbox shows an install the tool's folder beside the JDK's links."""
    beside = Path(shutil.which("javac") or "/").with_name(f"{tool}-home")
    if not beside.is_dir() and (program := shutil.which(_PROGRAMS[tool])):
        return Path(program).resolve().parent.parent
    if not beside.is_dir():
        raise ToolError(f"The base image has no {_PROGRAMS[tool]} on its PATH.")
    return beside


def run(tool: str, folder: Path, *arguments: str) -> str:
    """What it printed. The caller tells success by the files that it wrote."""
    options = " ".join(["-XX:TieredStopAtLevel=1", *_trust_store(), *_proxies()])
    jdk = Path(shutil.which("javac") or "").resolve().parent.parent
    variables = {**os.environ, "JAVA_HOME": str(jdk), "JAVA_TOOL_OPTIONS": options}
    command = [str(home_of(tool) / "bin" / _PROGRAMS[tool]), *_ARGUMENTS[tool], *arguments]
    ran = subprocess.run(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    return re.sub(r"Picked up JAVA_TOOL_OPTIONS.*\n", "", ran.stdout.decode(errors="replace"))


def fetch(tool: str, jars: Mapping[str, str | None], repositories: list[str]) -> dict[str, Path]:
    """Just these jars, by their coordinates. Each has its hash, if it has been locked."""
    cached = {jar: Path(DOWNLOADS, "fetched", jar) for jar in jars}
    missing = [
        jar for jar, f in cached.items() if not f.is_file() or jars[jar] not in (None, digest(f))
    ]
    for jar, file in _download(tool, missing, repositories).items() if missing else ():
        if jars[jar] not in (None, digest(file)):
            raise ToolError(f"{jar} is no longer the file that was locked: its hash differs.")
        cached[jar].parent.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(file, f"{cached[jar]}.{os.urandom(4).hex()}")).replace(cached[jar])
    return cached


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def _download(tool: str, jars: list[str], repositories: list[str]) -> dict[str, Path]:
    folder = Path(tempfile.mkdtemp())
    if tool == "maven":
        items = (
            _ITEM.format(*map(escape, jar.split(":")), "", number=n) for n, jar in enumerate(jars)
        )
        more = (
            f"<repository><id>r{n}</id><url>{escape(url)}</url></repository>"
            for n, url in enumerate(repositories)
        )
        pom = _POM.format(items="".join(items), repositories="".join(more))
        (folder / "pom.xml").write_text(pom)
    else:
        (folder / "wanted.json").write_text(json.dumps([jars, repositories]))
        (folder / "build.gradle").write_text(_GRADLE_BUILD)
    log = run(tool, folder, "dependency:copy" if tool == "maven" else "help")
    found = {jar: folder / str(number) for number, jar in enumerate(jars)}
    if not all(path.is_file() for path in found.values()):
        raise ToolError(log)
    return found


def place_of(jar: str) -> str:
    """Where the environment has the jar with these coordinates."""
    group, *rest = jar.split(":")
    return f"{JARS}/{group}/{'-'.join(rest)}.jar"


def compile_java(source: str, classpath: Iterable[object], output: Path, *options: str) -> None:
    output.mkdir(parents=True, exist_ok=True)
    command = ["javac", "-J-XX:TieredStopAtLevel=1", "-nowarn", "-proc:none", "-d", str(output)]
    command += options
    command += ["-cp", ":".join(map(str, classpath)) or ".", str(Path(__file__).with_name(source))]
    if (ran := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise ToolError(f"{source} does not compile here. {ran.stderr[:600]}")


def _trust_store() -> list[str]:
    """Java reads no PEM bundle, so the certificates are written as a JKS file."""
    bundle = Path(os.environ.get("SSL_CERT_FILE", ""))
    text = bundle.read_text(errors="replace") if bundle.is_file() else ""
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)
    store = struct.pack(">III", 0xFEEDFEED, 2, len(blocks))
    for number, der in enumerate(map(ssl.PEM_cert_to_DER_cert, blocks)):
        store += struct.pack(">IH6sQH5sI", 2, 6, b"%06d" % number, 0, 5, b"X.509", len(der)) + der
    path = Path(tempfile.mkdtemp(), "trusted.jks")
    seal = hashlib.sha1("changeit".encode("utf-16-be") + b"Mighty Aphrodite" + store)
    path.write_bytes(store + seal.digest())
    settings = (f"trustStore={path}", "trustStoreType=JKS", "trustStorePassword=changeit")
    return [f"-Djavax.net.ssl.{setting}" for setting in settings if blocks]


def _proxies() -> list[str]:
    """Nor does it read the usual variables."""
    variables = {name.lower(): value for name, value in os.environ.items()}
    direct = re.sub(r"(^|\|)\.", r"\1*.", re.sub(r"[,\s]+", "|", variables.get("no_proxy", "")))
    settings: dict[str, object] = {"http.nonProxyHosts": direct}
    for scheme in ("http", "https"):
        if given := variables.get(f"{scheme}_proxy") or variables.get("all_proxy"):
            proxy = urlsplit(given if "://" in given else f"//{given}")
            parts = {"Host": proxy.hostname, "Port": proxy.port or 80}
            parts.update(User=unquote(proxy.username or ""), Password=unquote(proxy.password or ""))
            settings.update((f"{scheme}.proxy{name}", value) for name, value in parts.items())
    return [shlex.quote(f"-D{name}={value}") for name, value in settings.items() if value]
