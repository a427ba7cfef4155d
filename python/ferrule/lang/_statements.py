"""Running statements. `break`, `continue` and `return` become flags that guard what follows."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ferrule.errors import CompileError
from ferrule.lang import _builtins
from ferrule.lang._arrays import Array, Flat, check
from ferrule.lang._expressions import Expressions
from ferrule.lang._flow import (
    Unbound,
    Variables,
    branch,
    choose,
    counted_loop,
    negation,
    open_loop,
    placeholder,
)
from ferrule.lang._foreach import Foreach, write_foreach
from ferrule.lang._numbers import INDEX, Number, apply, as_index, convert, truth, where
from ferrule.lang._source import Refusal, Source, captured
from ferrule.lang._text import check_message
from ferrule.lang._writer import current

# Variables that no Python name can clash with.
_SKIPS = "<skips>"  # the rest of the loop's body, or of the function
_STOPS = "<stops>"  # the loop
_RETURNS = "<returns>"
_RESULT = "<result>"
_NO_JUMP = {_SKIPS: False, _STOPS: False, _RETURNS: False}

_MOST_NESTED_CALLS = 24

Step = Callable[[], object]


def _jumps(statements: Sequence[ast.AST], kind: type) -> bool:
    """Whether a `break` or `return` among these would leave a loop around them."""
    return any(
        isinstance(node, kind)
        or (
            (kind is ast.Return or not isinstance(node, ast.For | ast.While))
            and _jumps(list(ast.iter_child_nodes(node)), kind)
        )
        for node in statements
    )


def _outside_comprehensions(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, without the `for` clauses whose variables belong to one expression."""
    if not isinstance(node, ast.comprehension):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _outside_comprehensions(child)


class Call(Expressions):
    def __init__(
        self, source: Source, variables: Variables, callers: tuple[object, ...] = ()
    ) -> None:
        super().__init__(source, {**variables, **_NO_JUMP})
        self.callers = callers
        self.loops: list[ast.stmt] = []
        if callers:
            for name in variables:
                self.lists.receive(name)

    def run(self) -> Any:
        self.run_block(self.source.tree.body)
        result = self.variables.get(_RESULT)
        name = self.source.function.__name__
        if isinstance(result, Unbound):
            raise Refusal(f"what {name} returns {result.reason}")
        if result is not None and self.variables[_RETURNS] is not True:
            raise Refusal(f"{name} returns a value on some paths only: end it with a return")
        return result

    def call_helper(self, helper: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(self.callers) == _MOST_NESTED_CALLS:
            raise Refusal(
                f"{helper.__name__} calls itself, which is not supported: use a loop"
                if helper.__code__ in (*self.callers, self.source.function.__code__)
                else f"helpers may be nested {_MOST_NESTED_CALLS} deep at most"
            )
        signature = inspect.signature(helper, follow_wrapped=False)
        bound = signature.bind(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        values = {k: v if k in given else captured(k, v) for k, v in bound.arguments.items()}
        source, location = Source(helper), current().module.location
        try:
            return Call(source, values, (*self.callers, self.source.function.__code__)).run()
        except CompileError as error:
            note = f"\n{location}: in this call of {helper.__name__}"
            if not source.is_library and note not in error.args[0]:
                error.args = (error.args[0] + note,)
            raise

    def _is_read_after(self, name: str, node: ast.stmt) -> bool:
        line = self.loops[0].lineno if self.loops else node.end_lineno or 0
        return name.startswith("<") or self.source.last_reads.get(name, 0) >= line

    def _branch(self, node: ast.stmt, condition: object, then: Step, otherwise: Step) -> None:
        holds = truth(condition)
        if not isinstance(holds, Number):
            (then if holds else otherwise)()
            return
        before = self.variables
        outcomes: list[Variables] = []

        def run_arm(step: Step) -> Variables:
            self.variables = dict(before)
            step()
            live = {k: v for k, v in self.variables.items() if self._is_read_after(k, node)}
            outcomes.append(live)
            if len(outcomes) == 2:
                _fill_unread(*outcomes)
                _fill_unread(*outcomes[::-1])
            return live

        self.variables = branch(holds, lambda: run_arm(then), lambda: run_arm(otherwise))

    def _unless(self, flag: str, node: ast.stmt, steps: Iterator[Step]) -> None:
        """Takes the steps, each only if `flag` is not set by then."""
        for step in steps:
            step()
            if isinstance(self.variables[flag], Number):

                def go_on() -> None:
                    self.variables |= _NO_JUMP
                    self._unless(flag, node, steps)

                def leave() -> None:
                    self.variables |= dict.fromkeys(
                        [flag, _SKIPS] if self.loops else _NO_JUMP, True
                    )

                self._branch(node, negation(self.variables[flag]), go_on, leave)
            if self.variables[flag] is not False:
                return

    def run_block(self, statements: list[ast.stmt]) -> None:
        if statements:
            steps = (functools.partial(self.visit, statement) for statement in statements)
            self._unless(_SKIPS, statements[-1], steps)

    def visit_Pass(self, node: ast.Pass) -> None:
        pass

    def visit_Expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Constant):  # a docstring, or `...`
            return
        value = self.visit(node.value)
        if isinstance(node.value, ast.Call | ast.Attribute) and callable(value):
            raise Refusal("this does nothing until it is called: add its arguments in parentheses")

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)
            if isinstance(value, tuple):
                self.lists.lend(
                    target, node.value if target is node.targets[0] else node.targets[0]
                )

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value is not None:
            self.assign(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        target = node.target
        if not isinstance(target, ast.Subscript):
            self.assign(target, self.operate(node.op, self.visit(target), self.visit(node.value)))
            return
        whole, key = self.visit(target.value), self.visit(target.slice)
        value = self.operate(node.op, _builtins.item(whole, key), self.visit(node.value))
        self.assign_item(target, whole, key, value)

    def visit_Assert(self, node: ast.Assert) -> None:
        holds = truth(self.visit(node.test))
        if holds is True:
            return
        given = self.visit(node.msg) if node.msg else f"assert {ast.unparse(node.test)} failed"
        _require(holds, given)

    def visit_If(self, node: ast.If) -> None:
        then, otherwise = (functools.partial(self.run_block, x) for x in (node.body, node.orelse))
        self._branch(node, self.visit(node.test), then, otherwise)

    def visit_Return(self, node: ast.Return) -> None:
        result = None if node.value is None else self.visit(node.value)
        if result is not None and not self.callers:
            raise Refusal("a kernel or an op returns nothing: write to an fl.Out parameter")
        self.variables |= {_RESULT: result, _SKIPS: True, _STOPS: True, _RETURNS: True}

    def visit_Break(self, node: ast.Break) -> None:
        self.variables |= {_SKIPS: True, _STOPS: True}

    def visit_Continue(self, node: ast.Continue) -> None:
        self.variables[_SKIPS] = True

    def _assigned_in(self, node: ast.AST) -> set[str]:
        names = set()
        for inner in _outside_comprehensions(node):
            if isinstance(getattr(inner, "ctx", None), ast.Store):
                target = inner
                while isinstance(target, ast.Subscript):
                    target = target.value
                if isinstance(target, ast.Name) and not (
                    target is not inner and isinstance(self.variables.get(target.id), Array | Flat)
                ):
                    names.add(target.id)
        return names

    def _loop(self, node: ast.For | ast.While, write: Callable[[], None]) -> None:
        if node.orelse:
            raise Refusal("a loop's else is not supported: set a flag before break, and test it")
        self.loops.append(node)
        write()
        self.loops.pop()
        self.variables |= dict.fromkeys(_NO_JUMP, self.variables[_RETURNS])

    def _carry(
        self,
        node: ast.For | ast.While,
        write: Callable[[Variables, Callable[[Variables, Step], Variables]], Variables],
        **hidden: Any,
    ) -> None:
        """`write` takes the variables that change, and a function that runs one iteration."""
        before, changed = self.variables, self._assigned_in(node)
        initial = {
            name: before[name]
            for name in changed & before.keys()
            if self._is_read_after(name, node) and not isinstance(before[name], Unbound)
        }
        if _jumps(node.body, ast.Return):
            initial |= {_STOPS: False, _RETURNS: False}
        elif _jumps(node.body, ast.Break):
            initial[_STOPS] = False
        initial |= hidden
        late = Unbound("is first assigned in a loop: give it a value before the loop")
        unset = {name: late for name in changed if name not in initial}

        def iterate(carried: Variables, prepare: Step) -> Variables:
            self.variables = {**before, **unset, **carried, **_NO_JUMP}
            prepare()
            self.run_block(node.body)
            return {k: v for k, v in self.variables.items() if k in carried or k == _RESULT}

        results = write(initial, iterate)
        self.variables = {**before, **unset, **results}

    def _write_while(
        self, node: ast.For | ast.While, test: Step, prepare: Step, **hidden: Any
    ) -> None:
        before = self.variables

        def goes_on(carried: Variables) -> object:
            self.variables = {**before, **carried}
            return choose(negation(self.variables[_STOPS]), lambda: truth(test()), lambda: False)

        self._carry(
            node,
            lambda initial, iterate: open_loop(initial, goes_on, lambda x: iterate(x, prepare)),
            **hidden,
        )

    def visit_While(self, node: ast.While) -> None:
        def write() -> None:
            self._write_while(node, lambda: self.visit(node.test), lambda: None)
            is_endless = isinstance(node.test, ast.Constant) and node.test.value
            if is_endless and not _jumps(node.body, ast.Break):
                self.variables[_RETURNS] = True

        self._loop(node, write)

    def _write_range(self, node: ast.For, start: Any, stop: Any, step: Any) -> None:
        first, stride = start, step
        is_plain = type(step) is int and step > 0
        if not is_plain:  # count the iterations instead
            _require(step != 0, "the step of a range must not be 0")
            length = where(step > 0, stop - start, start - stop)
            start, stop, step = 0, apply("floor_divide", length + abs(step) - 1, abs(step)), 1

        def name_counter(counter: Any) -> None:
            self.assign(node.target, counter if is_plain else first + counter * stride)

        if _jumps(node.body, ast.Break) or _jumps(node.body, ast.Return):
            name = f"<counter {len(self.loops)}>"

            def advance() -> None:
                name_counter(self.variables[name])
                self.variables[name] += step

            self._write_while(node, lambda: self.variables[name] < stop, advance, **{name: start})
            del self.variables[name]
            return
        begin, end = convert(start, INDEX), convert(stop, INDEX)
        self._carry(
            node,
            lambda initial, iterate: counted_loop(
                begin, end, step, initial, lambda i, x: iterate(x, lambda: name_counter(i))
            ),
        )

    def _write_unrolled(self, node: ast.For, items: Sequence[Any]) -> None:
        def iterate(item: Any) -> None:
            self.assign(node.target, item)
            if isinstance(item, tuple):
                self.lists.lend(node.target, node.iter)
            self.run_block(node.body)
            self.variables[_SKIPS] = self.variables[_STOPS]

        self._unless(_STOPS, node, (functools.partial(iterate, item) for item in items))

    def _write_foreach(self, node: ast.For, space: Foreach) -> None:
        if _jumps(node.body, ast.Break) or _jumps(node.body, ast.Return):
            raise Refusal(
                "the positions of fl.foreach run at once, so none can stop the others: use continue"
            )
        before = self.variables
        private = Unbound(
            "is assigned in an fl.foreach loop, whose positions run at once and share no "
            "variable: combine values with fl.atomic_add"
        )
        unset = dict.fromkeys(self._assigned_in(node), private)

        def body(position: Any) -> None:
            self.variables = {**before, **unset}
            self.assign(node.target, position)
            self.run_block(node.body)

        name = self.source.function.__name__
        write_foreach(name, space, body, needs_indices=not _only_subscripts(node))
        self.variables = {**before, **unset}

    def visit_For(self, node: ast.For) -> None:
        items = self.visit(node.iter)
        if isinstance(items, Foreach):
            self._loop(node, lambda: self._write_foreach(node, items))
        elif isinstance(items, range | _builtins.Range):
            bounds = (items.start, items.stop, items.step)
            numbers = [x if type(x) is int else as_index(x, "a bound of range") for x in bounds]
            self._loop(node, lambda: self._write_range(node, *numbers))
        else:
            self._loop(node, lambda: self._write_unrolled(node, _builtins.items_of(items)))


def _require(holds: Number | bool, complaint: Any) -> None:
    """Checks a constant while compiling, and anything else at run time."""
    if isinstance(holds, Number):
        message, shown = check_message(complaint)
        check(holds, "shape", message, *shown)
    elif not holds:
        raise Refusal(complaint)


def _fill_unread(own: Variables, other: Variables) -> None:
    """Gives one arm of a branch what it lacks, where nothing would read that."""
    has_jumped = own[_SKIPS] is True
    for name, value in other.items():
        is_missing = name not in own or isinstance(own[name], Unbound)
        if (name == _RESULT and name not in own) or (is_missing and has_jumped and name != _RESULT):
            own[name] = placeholder(value)


def _only_subscripts(loop: ast.For) -> bool:
    """Whether the loop's variable is used only whole, as in `x[i]`."""
    if not isinstance(loop.target, ast.Name):
        return False
    name = loop.target.id
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    whole = [
        node.slice
        for node in nodes
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name)
    ]
    return all(node in whole for node in nodes if isinstance(node, ast.Name) and node.id == name)
