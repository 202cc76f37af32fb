"""What earlier recordings of a model have shown, and the next one has to do differently."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Site(NamedTuple):
    """A line of the model's Python."""

    file: str
    line: int
    is_in_lambda: bool = False


class Unfollowable(BaseException):
    """The model does something that the recorder cannot follow. No `except Exception` of the model may swallow it."""

    def __init__(self, message: str, advice: str = "", *, is_final: bool = False) -> None:
        """`is_final` says that no other capture would notice, so none may be tried."""
        super().__init__(message)
        self.advice, self.is_final = advice, is_final


class Replan(BaseException):
    """The plan has changed, and the recording cannot go on without that."""


@dataclass
class Plan:
    #: Whether the sizes of computed tensors are symbolic. If not, each that Python reads is guarded.
    has_symbolic_sizes: bool = False
    #: Whether the axes have the ranges, and the ties between them, that the user declared.
    uses_declarations: bool = False
    #: Whether the inputs are not the example's. A side that fails on those is no reason to change the plan.
    has_other_inputs: bool = False
    #: Operators that the compiler lacks.
    decomposed: set[str] = field(default_factory=set)
    #: Operators, with their lines, that get a form in which their numbers may be symbolic.
    reformed: set[tuple[str, str, int]] = field(default_factory=set)
    #: Whether tensors that gradients go back through stay out of merges and loops.
    keeps_gradients_apart: bool = False
    #: Whether `vmap` is a loop, as it has to be around a gradient.
    loops_over_vmap: bool = False
    #: Operators, with their lines, whose numbers the compiler has to know.
    pinned: set[tuple[str, str, int]] = field(default_factory=set)

    #: Conditions whose other outcomes are explored, and those for which that has failed.
    forked: set[Site] = field(default_factory=set)
    abandoned: set[Site] = field(default_factory=set)
    #: The code that is run again for each outcome, with how far around its line that reaches.
    regions: dict[Site, int] = field(default_factory=dict)
    #: Lines whose whole function was not enough of a region.
    outgrown: set[Site] = field(default_factory=set)
    #: Lines on which `int`, `range`, subscripts and the like get stand-ins.
    replaced: set[Site] = field(default_factory=set)
    #: The calls, each with all that led to it, that give a list of no fixed length, or a tensor of no fixed rank.
    open_results: set[tuple[Site, ...]] = field(default_factory=set)
    #: Loops that become the program's, with how many rounds are recorded before that.
    loops: dict[Site, int] = field(default_factory=dict)
    breaking: set[Site] = field(default_factory=set)  #: Those of them that may have a fixed count.
    #: Variables that only a loop assigns, and that get a placeholder before it.
    seeded: set[tuple[Site, str]] = field(default_factory=set)
    unrolled: set[Site] = field(default_factory=set)
