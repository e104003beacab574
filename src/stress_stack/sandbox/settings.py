"""How this machine's sandbox is set up. None of it goes into a step's key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Settings:
    backend: Literal["auto", "docker", "bubblewrap"] = "auto"
    ca_bundle: Path | None = None
    """Certificates that installs trust. None: the file that SSL_CERT_FILE names, if any."""
    build_network: str | None = None
    """The Docker network for installs. None: the daemon's bridge, or `host` if it has none."""
    hidden: tuple[Path, ...] = ()
    """Never visible, even inside a folder that is bound: the user's checkout and the store."""
    install_variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    """Index URLs and credentials. Only installs get them."""
    withhold_credentials: bool = False
    """Installs then get only the addresses of indexes and proxies, as for a stranger's code."""
    owner: str = ""
    """Names the repository whose code is installed. Two owners share no download cache."""
