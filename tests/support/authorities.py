"""A private certificate authority that Python 3.13 refuses by default."""

import subprocess
from pathlib import Path

_SCRIPT = """
request() { openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \\
    -addext subjectKeyIdentifier=none -addext authorityKeyIdentifier=none "$@"; }
request -subj /CN=authority -keyout ca.key -out ca.pem -addext basicConstraints=critical,CA:TRUE
request -subj /CN=server -keyout server.key -out server.crt -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1
cat server.key server.crt > server.pem
"""


def authority_without_key_identifiers(folder: Path) -> tuple[Path, Path]:
    """Return the authority's certificate, and a file with a loopback server's key and certificate."""
    subprocess.run(["sh", "-ec", _SCRIPT], cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem", folder / "server.pem"
