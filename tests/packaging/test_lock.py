import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.programs import ROOT


def pins():
    lines = (ROOT / "requirements.lock").read_text().splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def test_lock_holds_only_exact_versions_and_no_host_or_path():
    assert "/" not in (ROOT / "requirements.lock").read_text()
    assert {clause.operator for pin in pins() for clause in pin.specifier} == {"=="}


def test_lock_pins_every_declared_dependency_within_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    declared = map(Requirement, project["project"]["dependencies"] + project["dependency-groups"]["dev"])
    locked = pins()

    for wanted in declared:
        versions = [
            exact.version for pin in locked if pin.name == canonicalize_name(wanted.name) for exact in pin.specifier
        ]
        assert versions, f"{wanted} is not in the lock. Run `make lock`."
        assert all(map(wanted.specifier.contains, versions)), f"{wanted} is locked at {versions}. Run `make lock`."
