"""Builds the client from the repository's own source, so that there is no second copy to keep in step."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

PARTS = ("__init__.py", "local.py", "py.typed", "protocol", "calling", "client")


def source(root: str) -> Path:
    """A source distribution carries the package beside this file; a checkout has it two folders up."""
    carried = Path(root, "registry")
    return carried if carried.exists() else Path(root).parents[1] / "registry"


class Version(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = runpy.run_path(str(source(self.root) / "__init__.py"))["__version__"]


class Files(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        build_data["force_include"].update({str(source(self.root) / part): f"registry/{part}" for part in PARTS})
