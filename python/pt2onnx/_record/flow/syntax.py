"""Rewrites the statements that the plan names, so that the recorder can run them more than once.

    if x.sum() > 0:              def <region>():
        y = x * 2         ->         nonlocal y
                                     if x.sum() > 0: y = x * 2
                                 <jump> = runtime.region(<region>, sites)

The variables become cells, which a snapshot can save and restore. `return`, `break` and `continue` are handed out as a
value, and made again outside. Lines keep their numbers.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any

from pt2onnx._record.flow import source
from pt2onnx._record.plan import Plan, Site

#: A constant that is replaced by the runtime's module once the code is compiled.
RUNTIME = "<pt2onnx runtime>"
REGION = "<region>"
_JUMP = "<jump>"
_ITEM = "<item>"
_JUMPS = {ast.Return: "return", ast.Break: "break", ast.Continue: "continue"}


def _runtime(name: str, *args: Any) -> ast.Call:
    arguments = [arg if isinstance(arg, ast.AST) else ast.Constant(arg) for arg in args]
    return ast.Call(ast.Attribute(ast.Constant(RUNTIME), name, ast.Load()), arguments, [])  # type: ignore[arg-type]


def _load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _lambda(body: ast.expr, *names: str) -> ast.Lambda:
    """A keyword that is never given marks it as ours."""
    parameters = _parameters(*names)
    parameters.kwonlyargs, parameters.kw_defaults = [ast.arg(REGION)], [ast.Constant(None)]
    return ast.Lambda(parameters, body)


def _placed(nodes: list[Any], like: ast.AST) -> list[Any]:
    """New nodes get the first line of the statement that they replace."""
    for node in (inner for outer in nodes for inner in ast.walk(outer)):
        if "lineno" in node._attributes and not hasattr(node, "lineno"):
            node.lineno = node.end_lineno = like.lineno  # type: ignore[attr-defined]
            node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
    return nodes


def _bound_names(statements: list[Any]) -> set[str]:
    names: set[str] = set()
    hidden = {
        id(name)
        for c in source.own_nodes(statements)
        if isinstance(c, ast.comprehension)
        for name in ast.walk(c.target)
    }
    for node in source.own_nodes(statements):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load) and id(node) not in hidden:
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
            names.add(node.name or REGION)
    return names - {REGION, _JUMP}


def can_move(statements: list[Any]) -> bool:
    """Whether they would mean the same in a function of their own."""
    for node in source.own_nodes(statements):
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.Await | ast.Global | ast.Nonlocal):
            return False
        if isinstance(node, ast.Call) and not node.args and getattr(node.func, "id", "") in ("locals", "vars"):
            return False
    return True


def _block_with(parent: Any, statement: Any) -> list[Any]:
    parts = [parent, *getattr(parent, "handlers", ()), *getattr(parent, "cases", ())]
    blocks: list[list[Any]] = [getattr(part, name, []) for part in parts for name in ("body", "orelse", "finalbody")]
    return next(block for block in blocks if statement in block)


def reach(path: list[Any], width: int) -> tuple[Any, bool] | None:
    """The first statement of a region, and whether the rest of its block belongs to it. None past the function."""
    depth = max(width, 1)
    return (path[-depth], width > 0) if depth <= len(path) else None


class _Jumps(ast.NodeTransformer):
    """Turns the jumps that would leave a region into its result."""

    def __init__(self) -> None:
        self.kinds: set[str] = set()
        self._loops = 0

    def visit(self, node: Any) -> Any:
        if isinstance(node, (*source.FUNCTIONS, ast.ClassDef)):
            return node
        if isinstance(node, source.LOOPS):
            self._loops += 1
            node.body = [self.visit(item) for item in node.body]
            self._loops -= 1
            node.orelse = [self.visit(item) for item in node.orelse]
            return node
        if isinstance(node, ast.AnnAssign):  # A name that is not local cannot be annotated.
            return ast.copy_location(ast.Assign([node.target], node.value) if node.value else ast.Pass(), node)
        kind = _JUMPS.get(type(node))
        if kind is None or (self._loops and kind != "return"):
            return self.generic_visit(node)
        self.kinds.add(kind)
        jump = ast.Tuple([ast.Constant(kind), getattr(node, "value", None) or ast.Constant(None)], ast.Load())
        return _placed([ast.copy_location(ast.Return(jump), node)], node)[0]


class _StandIns(ast.NodeTransformer):
    """Lets the runtime replace what is called, subscripted or searched."""

    def __init__(self, site: Site) -> None:
        self._site = site

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        if getattr(node.func, "id", "") != "super":
            node.func = _runtime("callee", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        node.value = _runtime("keyed", node.value)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if isinstance(node.ops[-1], ast.In | ast.NotIn):
            node.comparators[-1] = _runtime("keyed", node.comparators[-1])
        return node

    def visit_ListComp(self, node: Any) -> Any:
        self.generic_visit(node)
        if any(isinstance(inner, ast.NamedExpr) for inner in ast.walk(node)):
            return node
        items, node.generators[0].iter = node.generators[0].iter, _load(_ITEM)
        return _runtime("comprehension", items, _lambda(node, _ITEM), tuple(self._site))

    visit_GeneratorExp = visit_ListComp


class Rewriter:
    def __init__(self, file: str, tree: ast.Module, plan: Plan) -> None:
        self._tree = tree
        self._regions: dict[tuple[int, bool], list[Any]] = defaultdict(list)
        self._loops: dict[int, Site] = {}
        self._lambdas: list[tuple[ast.Lambda, Site]] = []
        self._replaced: dict[int, tuple[Any, Site]] = {}
        for site in sorted({*plan.regions, *plan.loops, *plan.replaced}):
            path = source.path_to(tree, site.line) if site.file == file else []
            if not path:
                continue
            if site in plan.replaced:
                beside = [n for n in ast.walk(path[0]) if isinstance(n, ast.stmt) and n.lineno == site.line]
                for node in (path[-1], *(node for node in beside if not isinstance(node, source.FUNCTIONS))):
                    self._replaced[id(node)] = (node, site)
            if site in plan.loops and isinstance(path[-1], source.LOOPS):
                self._loops[id(path[-1])] = site
            if site in plan.regions and site.is_in_lambda:
                self._lambdas += [(node, site) for node in source.lambdas_at(path[-1], site.line)]
            elif site in plan.regions and (found := reach(source.within_function(path), plan.regions[site])):
                self._regions[id(found[0]), found[1]].append(tuple(site))

    def run(self) -> None:
        for statement, site in self._replaced.values():
            for name, value in ast.iter_fields(statement):
                parts = value if isinstance(value, list) else [value]
                if all(isinstance(part, ast.expr) for part in parts) and name != "annotation":
                    parts = _placed([_StandIns(site).visit(part) for part in parts], statement)
                    setattr(statement, name, parts if isinstance(value, list) else parts[0])
        for node, site in self._lambdas:
            jump = _lambda(ast.Tuple([ast.Constant("return"), node.body], ast.Load()))
            region = _runtime("region", jump, (tuple(site),), "return")
            node.body = _placed([ast.Subscript(region, ast.Constant(1), ast.Load())], node.body)[0]
        for function in [node for node in ast.walk(self._tree) if isinstance(node, ast.FunctionDef)]:
            self._rewrite_function(function)

    def _rewrite_function(self, function: ast.FunctionDef) -> None:
        nodes = list(source.own_nodes(function.body))
        if not any(
            id(n) in self._loops or (id(n), True) in self._regions or (id(n), False) in self._regions for n in nodes
        ):
            return
        self._globals = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        outer = {name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names}
        first = [*function.args.posonlyargs, *function.args.args][:1]
        for node in nodes:
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "super" and not node.args and first:
                node.args = _placed([_load("__class__"), _load(first[0].arg)], node)
        flags = source.flags_in(function) - self._globals - outer
        for node in nodes:
            if isinstance(node, ast.Assign) and all(getattr(target, "id", "") in flags for target in node.targets):
                node.value = _placed([_runtime("flag", node.value)], node)[0]
        own = sorted(_bound_names(function.body) - self._globals - outer)
        function.body = self._block(function.body, "return")
        # It never runs, but keeps the names local to the function.
        bindings = [ast.Assign([ast.Name(name, ast.Store())], ast.Constant(None)) for name in own]
        function.body += _placed([ast.If(ast.Constant(False), [*bindings, ast.Pass()], [])], function.body[-1])

    def _block(self, block: list[Any], ending: str) -> list[Any]:
        """`ending` is the jump that reaching the block's end amounts to, if it does to any."""
        done: list[Any] = []
        for index, statement in enumerate(block):
            if sites := self._regions.pop((id(statement), True), None):
                names = _bound_names(block[index:])
                return done + self._region(self._block(block[index:], ending), names, sites, ending, statement)
            own_ending = ending if statement is block[-1] else ""
            names = _bound_names([statement]) if (id(statement), False) in self._regions else set()
            made = self._statement(statement, own_ending)
            if sites := self._regions.pop((id(statement), False), None):
                made = self._region(made, names, sites, own_ending, statement)
            done += made
        return done

    def _statement(self, statement: Any, ending: str) -> list[Any]:
        if isinstance(statement, (*source.FUNCTIONS, ast.ClassDef)):
            return [statement]
        names = _bound_names([statement]) if id(statement) in self._loops else set()
        ending = ending if isinstance(statement, ast.If | ast.With) else ""
        for part in (statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())):
            for name in ("body", "orelse", "finalbody"):
                if block := getattr(part, name, None):
                    is_round = name == "body" and isinstance(statement, source.LOOPS)
                    setattr(part, name, self._block(block, "continue" if is_round else ending))
        return self._loop(statement, names) if id(statement) in self._loops else [statement]

    def _closure(self, body: list[Any], names: set[str], *parameters: str) -> tuple[ast.FunctionDef, set[str]]:
        jumps = _Jumps()
        head: list[Any] = [ast.Global(sorted(names & self._globals))] * bool(names & self._globals)
        head += [ast.Nonlocal(sorted(names - self._globals))] * bool(names - self._globals)
        body = [*head, *map(jumps.visit, body)]
        details: dict[str, Any] = {"type_params": []} if "type_params" in ast.FunctionDef._fields else {}
        return ast.FunctionDef(REGION, _parameters(*parameters), body, [], None, None, **details), jumps.kinds

    def _dispatch(self, call: ast.Call, kinds: set[str]) -> list[Any]:
        def part(index: int) -> ast.expr:
            return ast.Subscript(_load(_JUMP), ast.Constant(index), ast.Load())

        jumps = {"return": ast.Return(part(1)), "break": ast.Break(), "continue": ast.Continue()}
        tests = [ast.If(ast.Compare(part(0), [ast.Eq()], [ast.Constant(k)]), [jumps[k]], []) for k in sorted(kinds)]
        return [ast.Assign([ast.Name(_JUMP, ast.Store())], call), *tests]

    def _region(self, body: list[Any], names: set[str], sites: list[Any], ending: str, like: Any) -> list[Any]:
        closure, kinds = self._closure(body, names)
        return _placed([closure, *self._dispatch(_runtime("region", _load(REGION), tuple(sites), ending), kinds)], like)

    def _loop(self, loop: Any, names: set[str]) -> list[Any]:
        site = tuple(self._loops[id(loop)])
        if isinstance(loop, ast.For):
            closure, kinds = self._closure([ast.Assign([loop.target], _load(_ITEM)), *loop.body], names, _ITEM)
            call = _runtime("for_loop", loop.iter, _load(REGION), site)
        else:
            closure, kinds = self._closure(loop.body, names)
            only_returns = isinstance(loop.test, ast.Constant) and "return" in kinds and "break" not in kinds
            call = _runtime("while_loop", _lambda(loop.test), _load(REGION), site, only_returns)
        return _placed([closure, *self._dispatch(call, kinds & {"return"})], loop)


def can_rewrite(site: Site, width: int) -> bool:
    whole = source.path_to(source.tree_of(site.file), site.line)
    if site.is_in_lambda:
        lambdas = source.lambdas_at(whole[-1], site.line) if whole else []
        has_effect = any(isinstance(node, ast.NamedExpr | ast.Yield) for item in lambdas for node in ast.walk(item))
        return width == 0 and bool(lambdas) and not has_effect
    found = reach(source.within_function(whole), width)
    if found is None:
        return False
    block = _block_with(whole[whole.index(found[0]) - 1], found[0])
    return can_move(block[block.index(found[0]) :] if found[1] else [found[0]])


def can_convert(loop: Any) -> bool:
    has_effect = any(isinstance(node, ast.NamedExpr) for part in source.header_of(loop) for node in ast.walk(part))
    return isinstance(loop, source.LOOPS) and not loop.orelse and not has_effect and can_move([loop])
