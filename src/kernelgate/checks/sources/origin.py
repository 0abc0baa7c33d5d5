"""Finds the user's source of a kernel, from the code that was running when it was compiled.

The source is whatever that code names, so a kernel from a disk cache has the same as a fresh one.
"""

import ast
import functools
import inspect
import re
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType

from kernelgate.case.phases import phase
from kernelgate.records.outcomes import Phase
from kernelgate.records.scrub import scrub
from kernelgate.records.triggers import Construct
from kernelgate.source.constructs import Readings, constructs
from kernelgate.source.program import Program, Scope
from kernelgate.source.project import users_of_toolchain
from kernelgate.source.reach import Outlines, Unit, is_class
from kernelgate.toolchains import Toolchain

_NOT_THE_USERS = sys.stdlib_module_names | {"kernelgate", "pytest", "_pytest", "pluggy", "torch"}
#: The attributes in which decorators and partial functions keep the function.
_HOLDERS = ("__wrapped__", "func", "fn", "orig_func", "jit_impl")
#: A container's items are looked at up to this length, and wrappers to this depth.
_ITEMS, _DEPTH = 16, 4

#: A file, and the qualified name of a function or class in it.
Mark = tuple[str, str]


def running_code(package: str) -> frozenset[Mark]:
    """The user's functions on the stack, and the functions and classes in their variables.

    A compile in a pool's thread belongs to what the main thread is waiting in.
    """
    # A variable that held this very frame would keep the callers' tensors until a collection.
    innermost, marks = [sys._getframe(1)], set[Mark]()
    if (main := threading.main_thread().ident or 0) != threading.get_ident():
        innermost.append(sys._current_frames()[main])
    for frame in (frame for each in innermost for frame, _ in traceback.walk_stack(each)):
        module = str(frame.f_globals.get("__name__"))
        if _is_users(module, package):
            marks.add(_mark(frame.f_code))
        if _is_users(module, package) or module.partition(".")[0] == package:
            for value in _variables(frame):
                marks.update(held_code(value, package))
    return frozenset(marks)


def _variables(frame: FrameType) -> list[object]:
    """The values of a function's variables. A module or a class has none."""
    if not (code := frame.f_code).co_flags & inspect.CO_OPTIMIZED:
        return []
    values = list((copy := frame.f_locals).values())
    # Before Python 3.13 the frame keeps this copy, and with it a tensor that the function deletes.
    # A further reference is the function's own, from `locals()`.
    if type(copy) is dict and sys.getrefcount(copy) <= 3:
        for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            copy.pop(name, None)
    return values


def held_code(value: object, package: str, depth: int = _DEPTH) -> Iterator[Mark]:
    """The user's functions and classes that the value is or wraps. No code of the value runs."""
    kind = type(value)
    inner: list[object] = []
    if type(value) is FunctionType:
        if _is_users(str(value.__globals__.get("__name__")), package):
            yield _mark(value.__code__)
        inner = [vars(value).get(name) for name in _HOLDERS]
    elif type(value) is MethodType:
        inner = [value.__func__, value.__self__]
    elif type(value) is functools.partial:
        inner = [value.func, *value.args, *value.keywords.values()]
    elif type(value) in (tuple, list, dict):
        assert isinstance(value, tuple | list | dict)
        items = value.values() if isinstance(value, dict) else value
        inner = list(items) if len(items) <= _ITEMS else []
    else:
        owner = value if issubclass(kind, type) and isinstance(value, type) else kind
        module = str(owner.__module__)
        file = vars(sys.modules[module]).get("__file__") if module in sys.modules else None
        if file and _is_users(module, package):
            yield file, owner.__qualname__
        if file and kind.__dictoffset__ and module.partition(".")[0] == package and owner is kind:
            inner = [object.__getattribute__(value, "__dict__").get(name) for name in _HOLDERS]
    for each in inner if depth else ():
        yield from held_code(each, package, depth - 1) if each is not None else ()


def _mark(code: CodeType) -> Mark:
    return code.co_filename, code.co_qualname


def _is_users(module: str, package: str) -> bool:
    top = module.partition(".")[0]
    return top not in _NOT_THE_USERS and top not in (package, "tvm", "tvm_ffi")


class Sources:
    """The user's code for one toolchain. Files are named from `root`."""

    def __init__(self, toolchain: Toolchain, root: Path) -> None:
        self._package, self._decorator = str(toolchain.package), toolchain.kernel_decorator
        self._outlines = Outlines(Program(self._folders), self._package)
        self._show = functools.cache(lambda file: scrub(str(file), root).removeprefix("./"))
        self._readings: Readings = {}
        # Reading a large library takes seconds, which must not count towards a launch's deadline.
        self.of = functools.cache(phase(Phase.IMPORT)(self._of))
        self._constructs = functools.cache(self._read)
        self._roots = functools.cache(self._find_roots)

    def _folders(self, name: str) -> list[Path]:
        """An installed package is read only if it uses the toolchain itself."""
        module = sys.modules.get(name)
        if not (module and _is_users(name, self._package)):
            return []
        paths = getattr(module, "__path__", None) or [vars(module).get("__file__")]
        folders = [Path(each).absolute().parent for each in paths if each]
        is_installed = any(each.name.endswith("-packages") for each in folders)
        return [] if is_installed and not any(self._modules(name)) else folders

    def _modules(self, top: str | None = None) -> Iterator[Path]:
        """The files of the user's imported modules that hold a name from the toolchain."""
        for name, module in list(sys.modules.items()):
            if top in (None, name.partition(".")[0]) and _is_users(name, self._package):
                names = vars(module) if type(module) is ModuleType else {}
                if names.get("__file__") and any(map(self._is_toolchains, list(names.values()))):
                    yield Path(names["__file__"]).absolute()

    def _is_toolchains(self, value: object) -> bool:
        if issubclass(type(value), ModuleType):
            name = object.__getattribute__(value, "__dict__").get("__name__")
        else:
            name = (value if type(value) is FunctionType else type(value)).__module__
        return str(name).partition(".")[0] == self._package

    def _of(self, marks: frozenset[Mark], kernel_name: str) -> frozenset[Construct]:
        roots, reach = self._roots(marks), self._outlines.reach
        others = _other_kernels(self._kernels(reach(roots)), kernel_name)
        units = reach((root for root in roots if root not in others), without=others)
        return self._constructs(frozenset(units))

    def _find_roots(self, marks: frozenset[Mark]) -> list[Unit]:
        """Where the marks lead to no kernel, all imported code that uses the toolchain counts."""
        outlines = self._outlines
        roots = [unit for mark in sorted(marks) for unit in self._units(*mark)]
        if not self._kernels(outlines.reach(roots)):
            files = (file for file in self._modules() if file.suffix == ".py")
            roots += users_of_toolchain(outlines, filter(None, map(outlines.program.read, files)))
        return roots

    def _read(self, units: frozenset[Unit]) -> frozenset[Construct]:
        if not self._outlines.traced(units):
            return frozenset()
        found = constructs(self._outlines, units, self._show, self._readings)
        return frozenset(each for unit in found.values() for each in unit)

    def _kernels(self, units: Sequence[Unit]) -> list[Scope]:
        scopes = (unit for unit in units if isinstance(unit, Scope))
        outlines = ((scope, self._outlines.of(scope)) for scope in scopes)
        return [s for s, each in outlines if each.is_kernel or self._decorator in each.decorators]

    def _units(self, file: str, qualified_name: str) -> Iterator[Unit]:
        """The top-level definition that holds this one, or the module's own statements."""
        path = Path(file).absolute()
        if module := path.suffix == ".py" and self._outlines.program.read(path):
            name = qualified_name.partition(".")[0]
            named = [each for each in module.children.values() if each.name == name]
            for unit in named:  # Of a class of tests, only the running one.
                inner = qualified_name.split(".")[1:2]
                is_tests = is_class(unit) and name.startswith("Test") and inner
                methods = [
                    each for each in unit.children.values() if not _is_other_test(each, inner)
                ]
                yield from methods if is_tests else [unit]
            yield from () if named else [module]


def _is_other_test(method: Scope, names: Sequence[str]) -> bool:
    return method.name.startswith("test") and method.name not in names


def _other_kernels(kernels: Sequence[Scope], compiled_name: str) -> set[Scope]:
    """TileLang names a kernel after its function, which rules out the others and their makers."""
    named = [each for each in kernels if re.fullmatch(rf"{each.name}_kernel(_\d+)?", compiled_name)]
    if not named:
        return set()
    kept = {scope for each in named for scope in _enclosing(each)}
    declared = (each for each in kernels if getattr(each.node, "decorator_list", None))
    return {scope for each in declared for scope in _enclosing(each)} - kept


def _enclosing(scope: Scope | None) -> Iterator[Scope]:
    while scope and isinstance(scope.node, ast.FunctionDef):
        yield scope
        scope = scope.parent
