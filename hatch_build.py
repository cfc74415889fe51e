"""Records the commit in each package that is built, since an installed package has no repository to ask."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Commit(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # It runs from the checkout, whose commit changes.
            return
        self._folder = tempfile.TemporaryDirectory()
        stamp = Path(self._folder.name, "commit.txt")
        stamp.write_text(runpy.run_path(str(Path(self.root, "registry/build.py")))["commit"]())
        build_data["force_include"][str(stamp)] = "registry/commit.txt"
