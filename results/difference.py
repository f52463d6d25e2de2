"""Why two things are not comparable, in words that name the field."""

from collections.abc import Mapping
from typing import Any

from dropbench.results.records import Case, Check, Host, Plan, Settings

_NOT_TIMED = ("dropbench", "python", "numpy", "pyperf")
_COMPILERS = ("numba", "llvmlite", "NUMBA_")


def field_difference(before: Mapping[str, Any], after: Mapping[str, Any]) -> str | None:
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            return f"{key} was {before.get(key, 'unset')}, and is {after.get(key, 'unset')}"
    return None


def environment(host: Host) -> dict[str, str]:
    """What must agree for times to be comparable: the CPU, the compilers, the allocators, Lean and their variables."""
    tools = {name: version for name, version in host.versions.items() if name not in _NOT_TIMED}
    return {"cpu": host.cpu, **tools, **host.variables}


def conditions(case: Case, check: Check, settings: Settings) -> dict[str, str]:
    """All that a case's times depend on, apart from the code under test."""
    memory = {"cache": settings.cache, "huge_pages": str(settings.huge_pages)}
    return {**environment(check.host), **memory, **case.definition, "fingerprint": check.fingerprint}


def without_compilers(facts: Mapping[str, str]) -> dict[str, str]:
    """Where machine code is timed beside machine code, another compiler is just another change of code."""
    return {key: value for key, value in facts.items() if not key.startswith(_COMPILERS)}


def plan_difference(before: Plan, after: Plan) -> str | None:
    """Why the second plan cannot add samples to a run of the first."""
    return field_difference(_facts(before), _facts(after))


def _facts(plan: Plan) -> dict[str, Any]:
    facts: dict[str, Any] = {"the format": plan.format, "the command": plan.kind}
    facts |= {"use of a scheduler": plan.distributed, "the earlier code": plan.against, **plan.settings.model_dump()}
    facts |= plan.host.variables if plan.distributed else environment(plan.host)
    facts |= {"the kernels' code hash": plan.host.code_hash, "the number of cases": len(plan.cases)}
    for number, case in enumerate(plan.cases, 1):
        own: dict[str, Any] = {**case.definition, "allocator": case.allocator, "measure": case.measure}
        own |= {"title": case.workload, "the number of cells": len(case.cells)}
        facts |= {f"{key} of workload {number}": value for key, value in own.items()}
        for index, cell in enumerate(case.cells, 1):
            own = {**cell.definition, "passes": cell.passes, "title": cell.strategy}
            own |= {"revision": cell.revision, "kept code": cell.kept}
            facts |= {f"{key} of strategy {index} on workload {number}": value for key, value in own.items()}
    return facts


def check_difference(before: Check, after: Check, *, same_host: bool) -> str | None:
    """Why a case, as just prepared, is not the one that was checked. A file may have changed under the same name."""

    def facts(check: Check) -> dict[str, str]:
        own = {"the fingerprint of its content": check.fingerprint, "the code hash": check.code_hash}
        return environment(check.host) | own if same_host else own

    return field_difference(facts(before), facts(after))
