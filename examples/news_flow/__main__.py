"""Runs agents.py and flow.py on a Python that has python-a2a, which this project does not depend on."""

import os
import sys
from pathlib import Path

import httpx
from packaging.requirements import Requirement

from examples.stage import stage
from registry.host.environments import python_for
from registry.local import local_token_for

HERE = Path(__file__).parent

python = os.environ.get("PYTHON_A2A_PYTHON") or python_for([Requirement("python-a2a==0.5.10")])

with stage() as start:
    url = os.environ["AGENT_REGISTRY_URL"].split(",")[0].rstrip("/")
    # python-a2a has no setting for a token, but sends the one in a URL.
    if token := os.environ.get("AGENT_REGISTRY_TOKEN") or local_token_for(url):
        url = str(httpx.URL(url).copy_with(username="token", password=token))
    environ = os.environ | {"REGISTRY_URL": url}

    start(python, HERE / "agents.py", env=environ)
    sys.exit(start(python, HERE / "flow.py", env=environ).wait())
