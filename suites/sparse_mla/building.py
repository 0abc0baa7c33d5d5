"""Compiles a form into a kernel that refuses the shapes it does not support."""

from collections.abc import Callable
from typing import Any

from kernelgate.fixtures.tilelang_targets import compile_kernel
from kernelgate.suites.sparse_mla import constraints
from kernelgate.suites.sparse_mla.cleaner import cleaner
from kernelgate.suites.sparse_mla.forms import (
    Cleaner,
    Form,
    Forward,
    Indexer,
    Pipelined,
    Plain,
    TopK,
)
from kernelgate.suites.sparse_mla.indexer import indexer
from kernelgate.suites.sparse_mla.pipelined import pipelined
from kernelgate.suites.sparse_mla.plain import plain
from kernelgate.suites.sparse_mla.top_k import top_k
from kernelgate.testing import Target

PROGRAMS: dict[type[Form], Callable[..., Any]] = {
    Indexer: indexer,
    Cleaner: cleaner,
    TopK: top_k,
    Plain: plain,
    Pipelined: pipelined,
}


def pass_configs(form: Form) -> dict[str, bool]:
    return {
        "tl.disable_safe_memory_legalize": not form.guards,
        # A gather has no bulk copy, so there is nothing for TileLang's own producer warps to do.
        "tl.disable_warp_specialized": True,
        "tl.disable_tma_lower": True,
        "tl.enable_fast_math": isinstance(form, Forward),
        # The roles keep their own barriers.
        "tl.disable_thread_storage_sync": isinstance(form, Pipelined),
    }


def compile_form(form: Form, target: Target, mutant: str | None = None) -> Callable[..., None]:
    constraints.check_form(form)
    program = PROGRAMS[type(form)](form, mutant)
    kernel = compile_kernel(program, target, pass_configs=pass_configs(form))

    def launch(*arguments: Any) -> None:
        constraints.check_arguments(form, *arguments)
        kernel(*arguments)

    return launch
