"""How the plan changes when the code that was run again turns out to be too little, or too much."""

from __future__ import annotations

import ast

from pt2onnx._record.flow import source, syntax
from pt2onnx._record.plan import Plan, Site


def loop_around(site: Site, plan: Plan) -> Site | None:
    """The innermost loop that the site's region is in."""
    path = source.statements_at(site)
    outer = path[: -max(plan.regions.get(site, 0), 1)]
    return next((source.site_of(site.file, node) for node in reversed(outer) if isinstance(node, source.LOOPS)), None)


def convert_loop(plan: Plan, site: Site) -> bool:
    """Has the loop, or the comprehensions, on that line become the program's. False if that was tried already."""
    path = source.statements_at(site)
    if path and isinstance(path[-1], source.LOOPS):
        site = source.site_of(site.file, path[-1])
        if not syntax.can_convert(path[-1]):
            return False
    if site in plan.loops or site in plan.unrolled:
        return False
    plan.loops[site] = 0
    plan.replaced.add(site)
    return True


def is_loop_test(site: Site) -> bool:
    path = [] if site.is_in_lambda else source.statements_at(site)
    return bool(path) and isinstance(path[-1], ast.While)


def add_region(plan: Plan, stack: tuple[Site, ...]) -> bool:
    """In the innermost function that can have one. False if there is none, or if it is there already."""
    for site in stack:
        if site in plan.regions:
            return False
        if site not in plan.outgrown and syntax.can_rewrite(site, 0):
            plan.regions[site] = 0
            return True
    return False


def abandon(plan: Plan, sites: list[Site], forked: set[Site]) -> None:
    """Leaves these conditions to guards."""
    for site in sites:
        plan.regions.pop(site, None)
        plan.outgrown.add(site)
    plan.abandoned |= forked
    plan.forked -= forked


def widen(plan: Plan, sites: list[Site], stack: tuple[Site, ...], forked: set[Site], *, to_loop: bool = False) -> None:
    """`stack` is where the region itself was called from."""
    if to_loop and all(plan.regions.get(site) for site in sites):
        loop = loop_around(sites[0], plan)
        if loop and loop not in plan.breaking and (convert_loop(plan, loop) or loop in plan.loops):
            plan.breaking.add(loop)
            return
    for site in [site for site in sites if site in plan.regions]:
        plan.regions[site] += 1
        if not syntax.can_rewrite(site, plan.regions[site]):
            del plan.regions[site]
            plan.outgrown.add(site)
            callers = stack[1:]
            if not add_region(plan, callers) and not any(caller in plan.regions for caller in callers):
                abandon(plan, [site], forked)
