"""Ways round PyTorch's operators: addresses, memory that NumPy shares, other threads, and other random numbers."""

from __future__ import annotations

import linecache
import random
import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from pt2onnx._record import queries
from pt2onnx._record.operators import Operators, refuse_escape
from pt2onnx._record.plan import Unfollowable
from pt2onnx._record.tape import current_tape, is_pytorchs

_ONLY_COMPARED = re.compile(r"data_ptr\(\)\s*(==|!=|%)")


def memory_query(operators: Operators, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Its answer holds for the example's sizes, and an address can be read from."""
    tape = operators.tape
    if (stack := tape.stack()) and not is_pytorchs(stack[0]):
        operators.pin_sizes(list(args))
        gives_access = function.__name__ in ("data_ptr", "const_data_ptr", "untyped_storage")
        if gives_access and not _ONLY_COMPARED.search(linecache.getline(*stack[0][:2])):
            refuse_escape(tape, args[0], f"`{function.__name__}`")
    return queries.answer(operators, function, args, kwargs)


def _submitted_here(original: Callable[..., Any]) -> Callable[..., Any]:
    """The modes see only their own thread."""

    def submit(pool: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if current_tape() is None:
            return original(pool, function, *args, **kwargs)
        future = Future[Any]()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    return submit


def _started_elsewhere(original: Callable[..., Any]) -> Callable[..., Any]:
    def start(thread: threading.Thread) -> None:
        if current_tape() is not None and not thread.daemon:  # A daemon is a library's, such as a progress bar's.
            raise Unfollowable("the model starts a thread", "call the function directly", is_final=True)
        original(thread)

    return start


def _noting_seeds(original: Callable[..., Any]) -> Callable[..., Any]:
    def manual_seed(seed: Any) -> Any:
        if tape := current_tape():
            tape.is_seeded = True
        return original(seed)

    return manual_seed


def attributes() -> Iterator[tuple[Any, str, Any]]:
    """What is patched while a model is recorded."""
    yield ThreadPoolExecutor, "submit", _submitted_here(ThreadPoolExecutor.submit)
    yield threading.Thread, "start", _started_elsewhere(threading.Thread.start)
    for owner in (torch, torch.random):
        yield owner, "manual_seed", _noting_seeds(owner.manual_seed)


def foreign_random_state() -> Any:
    """It changes if the model draws from Python's or NumPy's global generator."""
    numpy_state = sys.modules["numpy.random"].get_state() if "numpy.random" in sys.modules else ()
    return random.getstate(), [part.tobytes() if hasattr(part, "tobytes") else part for part in numpy_state]
