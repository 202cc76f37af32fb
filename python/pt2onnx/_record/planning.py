"""Turns what the compiler could not prove, or could not do, into changes of the plan."""

from __future__ import annotations

import ast

from pt2onnx._errors import Diagnostic
from pt2onnx._record.dynamic_forms import FORMS
from pt2onnx._record.flow import source, widening
from pt2onnx._record.plan import Plan, Site
from pt2onnx._record.tape import Guard, Tape


def _has_rounds(site: Site) -> bool:
    path = source.path_to(source.tree_of(site.file), site.line)
    nodes = [node for part in source.header_of(path[-1]) for node in ast.walk(part)] if path else []
    return bool(path) and (isinstance(path[-1], ast.For) or any(isinstance(n, ast.comprehension) for n in nodes))


def _follow_pin(plan: Plan, guard: Guard) -> bool:
    """Python wanted a plain number. With stand-ins on that line it may not."""
    site = guard.stack[0]._replace(is_in_lambda=False)
    if not source.path_to(source.tree_of(site.file), site.line):
        return False
    is_new = site not in plan.replaced
    plan.replaced.add(site)
    return (_has_rounds(site) and widening.convert_loop(plan, site)) or is_new


def _follow_branch(plan: Plan, guard: Guard) -> bool:
    site = guard.stack[0]
    if widening.is_loop_test(site) and site not in plan.loops:  # Once it is a loop, this is whether it has returned.
        return widening.convert_loop(plan, site)
    if site in plan.abandoned:
        return False
    is_new = site not in plan.forked
    has_region = widening.add_region(plan, guard.stack)
    if has_region or (is_new and any(outer in plan.regions for outer in guard.stack)):
        plan.forked.add(site)
        return True
    return False


def follow(plan: Plan, guards: list[Guard]) -> bool:
    """Returns whether there is a way to do without one of these guards."""
    is_changed = False
    for guard in guards:
        if guard.kind == "sizes":
            plan.has_symbolic_sizes = is_changed = True
        elif guard.kind in ("count", "squeeze") and guard.stack not in plan.open_results:
            plan.open_results.add(guard.stack)
            is_changed = True
        elif guard.kind == "pin" and guard.stack:
            is_changed |= _follow_pin(plan, guard)
    if is_changed:  # A branch in a loop that is still unrolled would be explored for each round.
        return True
    return any([_follow_branch(plan, guard) for guard in guards if guard.kind == "branch" and guard.stack])  # noqa: C419


def _can_decompose(name: str) -> bool:
    import torch
    from torch._decomp import decomposition_table

    namespace, _, rest = name.partition("::")
    short, _, overload = rest.partition(".")
    operator = getattr(getattr(getattr(torch.ops, namespace), short, None), overload or "default", None)
    if not isinstance(operator, torch._ops.OpOverload):
        return False
    is_composite = torch._C._dispatch_has_kernel(name) and operator.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    )
    return operator in decomposition_table or bool(is_composite)


def work_round(plan: Plan, failures: list[Diagnostic]) -> bool:
    """For what the compiler lacks. Returns whether there is a way."""
    count = len(plan.decomposed) + len(plan.pinned) + len(plan.reformed)
    for failure in failures:
        call = (failure.operator, failure.file, failure.line)
        if failure.code == "unsupported-use" and failure.operator in FORMS and call not in plan.reformed:
            plan.reformed.add(call)
        elif failure.code == "unsupported-operator" and _can_decompose(failure.operator):
            plan.decomposed.add(failure.operator)
        elif "at export" in failure.message:
            plan.pinned.add(call)
    return len(plan.decomposed) + len(plan.pinned) + len(plan.reformed) > count


def retreat(plan: Plan, tape: Tape, positions: list[int]) -> bool:
    """For failures on sides or in loops that the example did not need. Returns whether there were any."""
    scopes = [tape.scopes[position] if 0 <= position < len(tape.scopes) else () for position in positions]
    sites = {scope[-1] for scope in scopes if scope} or ({*plan.regions, *plan.loops} if -1 in positions else set())
    sites &= {*plan.regions, *plan.loops}
    for site in sites:
        if site in plan.regions:
            widening.abandon(plan, [site], {site} & plan.forked)
        else:
            del plan.loops[site]
            plan.unrolled.add(site)
    return bool(sites)
