"""Why two things are not comparable, in words that name the field."""

from collections.abc import Mapping
from typing import Any

from dropbench.results.records import Case, Check, Host, Plan, Settings


def field_difference(before: Mapping[str, Any], after: Mapping[str, Any]) -> str | None:
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            return f"{key} was {before.get(key, 'unset')}, and is {after.get(key, 'unset')}"
    return None


def environment(host: Host) -> dict[str, str]:
    """What must agree for times to be comparable. The host's name and our own code are not part of it."""
    tools = {name: host.versions.get(name, "unknown") for name in ("numba", "llvmlite", "libc")}
    return {"cpu": host.cpu, **tools, **host.variables}


def conditions(case: Case, check: Check, settings: Settings) -> dict[str, str]:
    """What must agree for a case's times in two runs to be comparable."""
    memory = {"cache": settings.cache, "huge_pages": str(settings.huge_pages)}
    return {**environment(check.host), **memory, **case.definition, "fingerprint": check.fingerprint}


def plan_difference(before: Plan, after: Plan) -> str | None:
    """Why the second plan cannot add samples to a run of the first."""
    return field_difference(_facts(before), _facts(after))


def _facts(plan: Plan) -> dict[str, Any]:
    facts: dict[str, Any] = {"the command": plan.kind, "use of a scheduler": plan.distributed}
    facts |= plan.settings.model_dump()
    if not plan.distributed:
        facts |= environment(plan.host)
    facts |= {"the kernels' code hash": plan.host.code_hash, "the number of cases": len(plan.cases)}
    for number, case in enumerate(plan.cases, 1):
        own = {**case.definition, "allocator": case.allocator, "measure": case.measure, "title": case.workload}
        facts |= {f"{key} of workload {number}": value for key, value in own.items()}
        facts[f"the number of cells of workload {number}"] = len(case.cells)
        for index, cell in enumerate(case.cells, 1):
            own = {**cell.definition, "passes": cell.passes, "title": cell.strategy}
            facts |= {f"{key} of strategy {index} on workload {number}": value for key, value in own.items()}
    return facts


def check_difference(before: Check, fingerprint: str, code_hash: str) -> str | None:
    """Why a case, as just prepared, is not the one that was checked."""
    return field_difference(
        {"the fingerprint of its content": before.fingerprint, "the code hash": before.code_hash},
        {"the fingerprint of its content": fingerprint, "the code hash": code_hash},
    )
