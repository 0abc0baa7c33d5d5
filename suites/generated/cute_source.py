"""Writes a program in CuTe DSL. Each thread has one row, which it keeps in a register tensor.

From the DSL's semantics: `//` rounds down, integers wrap, and operands of one type keep it. The
sign of `%` depends on the version, so no dividend of it is negative here.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from kernelgate.fuzz import chains, layouts
from kernelgate.fuzz.dialect import Dialect, Geometry
from kernelgate.fuzz.dtypes import BOOL, FLOATS, INTEGERS, NUMBERS, SIGNED, UNSIGNED, bits
from kernelgate.fuzz.emit import Emitter
from kernelgate.fuzz.program import COL, ROW, TILE, Buffer, Node
from kernelgate.suites.generated import cute_tiles
from kernelgate.suites.generated.cute_views import REDUCTIONS, atom, step_lines, view_lines

_SCALARS = {
    "assign": [""],
    "exchange": ["shared", "shuffle"],
    "lanes": [
        *(f"{kind} 32" for kind in ("up", "up", "down", "bfly", "index", "any", "all", "count")),
        *("sum 32", "sum 4", "max 8", "min 32", "or 16", "sum 32 redux", "max 32 redux"),
    ],
    "fetch": ["add", "floordiv", "max", "and", "or"],
    "store": [""],
    "atomic": [""],
    "if": [""],
    "for": ["", "", "", "static", "unroll=2", "unroll=3", "static", "unroll_full=True"],
    "while": [""],
    "call": [""],
}
_VECTORS = _SCALARS | {
    "assign": ["vector", "vector", "vector scalars", "vector scalars", "", "dynamic"],
    "copy": [
        "",
        "whole load",
        "whole autovec",
        "whole divided",
        "whole direct",
        "predicated",
        "whole shared",
        "whole shared async",
    ],
    "view": ["", "load", "load", "autovec", "basic", "atom"],
    "chain": [
        "reshape",
        "permute",
        "permute",
        "flip",
        "roll",
        "widen",
        "fill",
        "reduce sum",
        "reduce max",
    ],
    "reduce": ["rows"],
    "store": ["", "", "vector", "vector", "direct"],
}
_PRODUCTS = _VECTORS | {"dot": ["whole"]}
#: A `value` is a `TensorSSA` that branches and loops must carry, and a `list` has one element.
_SPACES = {TILE: ["", "", "value"], ROW: ["", "", "", "list"]}
_LENGTHS = (3, 4, 6, 8)
_WORDS = ("int32", "uint32", "int64", "uint64")
_OPERATORS = {"sum": "a + b", "or": "a | b", "max": "cutlass.max(a, b)", "min": "cutlass.min(a, b)"}
_SHUFFLES = {"up": "_up", "down": "_down", "bfly": "_bfly", "index": ""}
_VOTES = {
    "any": "cute.arch.vote_any_sync({})",
    "all": "cute.arch.vote_all_sync({})",
    "count": "cute.arch.popc(cute.arch.vote_ballot_sync({}))",
}
#: These have no form for a `TensorSSA`.
_SCALAR_ONLY = ("col", "load", "popcount", "ceildiv")


class CuTe(Emitter):
    surface = ("cutlass.cute", "cute")
    dialect = Dialect(
        geometries=[
            *(
                Geometry(
                    rows, cols, rows, _VECTORS if cols > 1 else _SCALARS, True, _SPACES, _LENGTHS
                )
                for rows in (32, 32, 64, 96)
                for cols in (1, 1, 2, 3, 4, 4, 6, 7, 8, 8, 12)
            ),
            *(Geometry(rows, 8, rows, _PRODUCTS, True, _SPACES) for rows in (32, 64)),
        ],
        operators={
            **dict.fromkeys(("min", "max", "abs", "min3", "max3"), NUMBERS),
            **dict.fromkeys(("and", "or", "xor", "invert", "shl", "shr"), INTEGERS),
            **dict.fromkeys(("floordiv", "mod"), INTEGERS),
            **dict.fromkeys(("floor", "sqrt", "copysign"), ("float32",)),
            "div": FLOATS,
            "popcount": _WORDS,
            "ceildiv": ("int32",),
            "neg": SIGNED + FLOATS,
            "bitcast": SIGNED[1:] + FLOATS,
        },
        reductions=dict.fromkeys(REDUCTIONS, NUMBERS),
        atomics={
            "add": ("int32", "uint32", "int64", "float32"),
            **dict.fromkeys(("max", "min", "and", "or", "xor"), _WORDS),
        },
        options=[(), (), (), ("--opt-level 1",), ("--opt-level 2",)],
        products=("float16", "bfloat16"),
        wraps=True,
    )
    templates: ClassVar = {
        "cast": "{0}.to({dtype})",
        "bitcast": "{0}.bitcast({dtype})",
        "where": "({1} if {0} else {2})",
        "and bool": "({0} and {1})",
        "or bool": "({0} or {1})",
        "min": "{dtype}(cutlass.min({0}, {1}))",
        "max": "{dtype}(cutlass.max({0}, {1}))",
        **{f"{op}3": f"{{dtype}}(cutlass.{op}({{0}}, {{1}}, {{2}}))" for op in ("min", "max")},
        **{op: f"{{dtype}}(cute.math.{op}({{0}}))" for op in ("floor", "sqrt")},
        "copysign": "{dtype}(cute.math.copysign({0}, {1}))",
        "popcount": "{dtype}(cute.arch.popc({0}))",
        "ceildiv": "{dtype}(cute.ceil_div({0}, {1}))",
        "not": "cutlass.Boolean(not {0})",
        "neg": "(-{0})",
        "invert": "(~{0})",
        "abs": "abs({0})",
    }
    refusals: ClassVar = {
        "'TensorSSA' object has no attribute 'bitcast'": "vectors have no bitcast",
        "Copysign is not supported on CTK": "there is no copysign with these libraries",
    }
    _vector_templates: ClassVar = {
        **templates,
        **{f"{op}3": f"cutlass.{op}({{0}}, {{1}}, {{2}})" for op in ("min", "max")},
        **{op: f"cute.math.{op}({{0}})" for op in ("floor", "sqrt")},
        "copysign": "cute.math.copysign({0}, {1})",
        "and bool": "({0} & {1})",
        "or bool": "({0} | {1})",
        "not": "({0} ^ True)",
        "where": "cute.where({0}, {1}, {2})",
        "min": "cutlass.min({0}, {1})",
        "max": "cutlass.max({0}, {1})",
    }

    def kernel(self) -> str:
        program, names = self.program, ", ".join(self.names)
        with self.under(f"def kernel({names})"):
            self.write("b, i = cute.arch.block_idx()[0], cute.arch.thread_idx()[0]")
            for each in program.buffers:
                layout = f"cute.make_layout({each.shape}, stride={each.strides})"
                self.write(f"{each.name} = cute.make_tensor({each.name}, {layout})")
            for var in program.distinct("var"):
                if var.form == "list":
                    self.write(f"{var.name} = [None]")
                elif var.axes & COL and not var.form:
                    self._registers(var.name, var.dtype)
            if stages := self._stages(program.body):
                self.write("shared = cutlass.utils.SmemAllocator()")
            for name, (dtype, layout) in stages.items():
                self.write(
                    f"{name} = shared.allocate_tensor({self.type_name(dtype)}, {layout}, 16)"
                )
            self.emit(program.body)
        self.lines += ["", "@cute.jit"]
        with self.under(f"def main({names})"):
            grid = f"grid=({program.blocks}, 1, 1), block=({program.threads}, 1, 1)"
            self.write(f"kernel({names}).launch({grid})")
        imports = ["import cutlass.utils, cutlass.cute as cute", ""]
        return "\n".join([*imports, *self.helpers, "@cute.kernel", *self.lines, ""])

    def launcher(self, arch: str) -> str:
        types = ", ".join(self.type_name(each.dtype) for each in self.program.buffers)
        scalars = "".join(f", cutlass.Int32({each.value})" for each in self.parameters)
        options = " ".join([f"--gpu-arch {arch}", *self.program.options])
        pointer = "cute.runtime.make_ptr(t, a, space.gmem, assumed_align=16)"
        return (
            'space = getattr(cutlass, "AddressSpace", None) or cute.AddressSpace\n'
            f"pointers = lambda addresses: [{pointer} for t, a in zip([{types}], addresses)]\n"
            f"compiled = cute.compile(main, *pointers([0] * {len(self.program.buffers)}){scalars}, "
            f'options="{options}")\n'
            f"launch = lambda *tensors: compiled(*pointers(t.data_ptr() for t in tensors){scalars})"
        )

    def type_name(self, dtype: str) -> str:
        return "cutlass." + {"bfloat16": "BFloat16", BOOL: "Boolean"}.get(dtype, dtype.capitalize())

    def variable(self, node: Node) -> str:
        if node.op == "counter":  # That of a static loop is a Python integer.
            return f"cutlass.Int32({node.name})"
        return self._element(node, "j") if node.axes & COL else _place(node)

    def _registers(self, name: str, dtype: str) -> None:
        self.write(f"{name} = cute.make_rmem_tensor({self.program.cols}, {self.type_name(dtype)})")

    def emit(self, node: Node) -> None:
        """A statement writes a `value` through a register tensor, unless it is one expression."""
        target = node.target
        if not target or target.form != "value" or is_vector_assignment(node):
            return super().emit(node)
        self._registers(name := self.temporary("r"), target.dtype)
        super().emit(replace(node, target=replace(target, name=name, form="")))
        self.write(f"{target.name} = {name}.load()")

    def _element(self, node: Node, place: str) -> str:
        """Many views of an unsigned tensor are signed, which is a known issue of every version."""
        element = f"{node.name}[{place}]"
        return f"{self.type_name(node.dtype)}({element})" if node.dtype in UNSIGNED else element

    def text(self, node: Node) -> str:
        return "cutlass.Int32(j)" if node.op == "col" else super().text(node)

    def load(self, node: Node) -> str:
        index, size = self.text(node.args[0]), self.program.buffer(node.name).shape[0]
        rest = "".join(f" if {index} < {size} else {self.text(other)}" for other in node.args[1:])
        return f"({self._element(node, index)}{rest})" if rest else self._element(node, index)

    def _vector(self, node: Node, scalars: bool = False) -> str:
        """The expression as one `TensorSSA`. With `scalars`, an operator broadcasts its operand."""
        if not node.axes & COL:
            return (
                f"cute.full({self.program.cols}, {self.text(node)}, {self.type_name(node.dtype)})"
            )
        if node.op == "var":
            return _whole(node)
        broadcasts = scalars and node.op not in (*self._vector_templates, "and", "or")

        def operand(arg: Node) -> str:
            return (
                self.text(arg) if broadcasts and not arg.axes & COL else self._vector(arg, scalars)
            )

        return self.operation(node, operand, self._vector_templates)

    def _each(self, axes: int, form: str = "") -> str:
        """The header of the loop over the columns, if there is one."""
        function = "range" if form == "dynamic" else "cutlass.range_constexpr"
        return f"for j in {function}({self.program.cols})" if axes & COL else ""

    def _is_shuffle(self, node: Node) -> bool:
        return node.form == "shuffle" and self.program.rows == 32

    def _stages(self, body: Node) -> dict[str, tuple[str, str]]:
        """The type and the layout of each shared buffer, by its name."""
        program = self.program
        held = [node.args[0] for node in body.find("exchange") if not self._is_shuffle(node)]
        held += [node.target for node in body.find("dot") if node.target]
        stages = {
            f"s_{each.name}": (each.dtype, f"cute.make_layout({program.extent(each.axes)})")
            for each in held
        }
        for node in body.find("copy"):
            if "shared" in node.form:
                buffer = program.buffer(node.name)
                stages[f"s_{node.name}"] = buffer.dtype, cute_tiles.stage_layout(program, buffer)
        return stages

    def emit_assign(self, node: Node, target: Node) -> None:
        if is_vector_assignment(node):
            value = self._vector(node.args[0], "scalars" in node.form)
            return self.write(
                f"{target.name} = {value}" if target.form else f"{target.name}.store({value})"
            )
        self._over_columns(target.axes, node.form, f"{_place(target)} = {self.text(node.args[0])}")

    def _over_columns(self, axes: int, form: str, line: str, *guards: str) -> None:
        """Each loop has an index of its own, since a dynamic one would carry an earlier `j`."""
        index, count = self.temporary("j"), len(self.lines)
        with self.under(self._each(axes, form), *(f"if {guard}" for guard in guards)):
            self.write(line)
        self.lines[count:] = [re.sub(r"\bj\b", index, each) for each in self.lines[count:]]

    def emit_copy(self, node: Node, target: Node) -> None:
        (top, left), cols = map(self.plain, node.args), self.program.cols
        if not node.form:
            height, width = self.program.buffer(node.name).shape
            inside = f"{top} + i < {height} and {left} + cutlass.Int32(j) < {width}"
            zero = self.literal(Node("const", target.dtype))
            element = self._element(replace(target, name=node.name), f"{top} + i, {left} + j")
            value = f"{element} if {inside} else {zero}"
            return self._over_columns(TILE, "", f"{target.name}[j] = {value}")
        rest = f"cute.domain_offset(({top}, {left}), {node.name})"
        row = f"cute.local_tile({rest}[i, None], ({cols},), (0,))"
        if node.form == "predicated":
            shape, flags = self.program.buffer(node.name).shape, self.temporary("p")
            self._registers(flags, BOOL)
            self._over_columns(
                TILE, "", f"{flags}[j] = cute.elem_less(({top} + i, {left} + j), {shape})"
            )
            self.write(f"{target.name}.fill({self.literal(Node('const', target.dtype))})")
            row = f"cute.make_tensor({rest}[i, None].iterator, cute.make_layout({cols}))"
            return self.write(f"cute.basic_copy_if({flags}, {row}, {target.name})")
        if node.form == "whole direct":
            address = self._address(node.name, f"{top} + i, {left} + j")
            dtype = self.type_name(target.dtype)
            line = f"{target.name}[j] = {dtype}(cute.arch.load({address}, {dtype}))"
            return self._over_columns(TILE, "", line)
        if "shared" in node.form:
            lines = cute_tiles.copy_lines(self, node, f"({top}, {left})", target.name)
            return self._write_all(lines)
        if node.form == "whole divided":
            row = f"cute.zipped_divide({rest}, (1, {cols}))[(0, None), (i, 0)]"
        if node.form == "whole autovec":
            self.write(f"cute.autovec_copy({row}, {target.name})")
        else:
            self.write(f"{target.name}.store({row}.load())")

    def _address(self, name: str, place: str) -> str:
        return f"({name}.iterator + {name}.layout(({place},))).llvm_ptr"

    def _write_all(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(
                re.sub(r"\bj\b", self.temporary("j"), line) if line.startswith("for") else line
            )

    def emit_view(self, node: Node, target: Node) -> None:
        view, name, dtype = layouts.plan(node), self.temporary("t"), self.type_name(target.dtype)
        index, zero = self.text(node.args[0]), self.plain(node.args[1])
        self._write_all(view_lines(view, name, node.name, dtype, index, zero))
        form = "" if view.swizzle else node.form  # Such a view can only be read by the element.
        if form == "load":
            self.write(f"{name} = {name}.load()")
        elif form:
            self.write(f"{name}_r = cute.make_rmem_tensor_like({name}, {dtype})")
            if form == "atom":  # The first mode is that of the atom.
                operands = f"cute.prepend_ones({name}), cute.prepend_ones({name}_r)"
                self.write(f"cute.copy({atom(dtype)}, {operands})")
            else:
                self.write(f"cute.{form}_copy({name}, {name}_r)")
            name += "_r"
        element = self._element(replace(target, name=name), f"{view.places(self.program.cols)}[j]")
        self._over_columns(TILE, "", f"{target.name}[j] = {element}")

    def emit_chain(self, node: Node, target: Node) -> None:
        name, dtype, cols = self.temporary("t"), self.type_name(target.dtype), self.program.cols
        self.write(f"{name} = cute.make_rmem_tensor(({cols},), {dtype})")
        self.write(f"{name}.store({_whole(node.args[0])}.reshape(({cols},)))")
        for step in chains.plan(node, self.program):
            self._write_all(step_lines(step, name, dtype, f"cutlass.Int{2 * bits(target.dtype)}"))
        self.write(f"{target.name}.store({name}.load().reshape({cols}))")

    def emit_dot(self, node: Node, target: Node) -> None:
        self._write_all(cute_tiles.product_lines(self, node, target.name))

    def emit_lanes(self, node: Node, target: Node) -> None:
        (kind, width, *redux), value = node.form.split(), self.text(node.args[0])
        dtype = self.type_name(target.dtype)
        if kind in _SHUFFLES:
            value = f"cute.arch.shuffle_sync{_SHUFFLES[kind]}({value}, {node.value})"
        elif kind in _VOTES:
            value = f"cutlass.Int32({_VOTES[kind].format(f'{value} > {dtype}(0)')})"
        elif redux and target.dtype in _WORDS[:2]:
            value = f'cute.arch.warp_redux_sync({value}, "{kind.replace("sum", "add")}")'
        else:
            combine = f"lambda a, b: {dtype}({_OPERATORS[kind]})"
            value = f"cute.arch.warp_reduction({value}, {combine}, threads_in_group={width})"
        self.write(f"{_place(target)} = {dtype}({value})")

    def emit_fetch(self, node: Node, target: Node) -> None:
        amount, other = map(self.text, node.args)
        old = (
            f"cute.arch.atomic_add({node.name}.iterator + (b * {self.program.rows} + i), {amount})"
        )
        self.write(f"{_place(target)} = cutlass.Int32({self.fetched(node, old, other)})")

    def emit_reduce(self, node: Node, target: Node) -> None:
        source, op = node.args[0].name, f"cute.ReductionOp.{REDUCTIONS[node.form]}"
        neutral = (
            self.literal(Node("const", target.dtype)) if node.form == "sum" else f"{source}[0]"
        )
        value = (
            f"{_whole(node.args[0])}.reduce({op}, {_place(target) if node.value else neutral}, 0)"
        )
        self.write(f"{_place(target)} = {self.type_name(target.dtype)}({value})")

    def emit_exchange(self, node: Node, target: Node) -> None:
        (source, index), axes = map(self.text, node.args), target.axes
        if self._is_shuffle(node):
            value = f"{self.type_name(target.dtype)}(cute.arch.shuffle_sync({source}, {index}))"
            return self._over_columns(axes, "", f"{_place(target)} = {value}")
        stage, col = f"s_{node.args[0].name}", "j" if axes & COL else "0"
        self._over_columns(axes, "", f"{stage}[i, {col}] = {source}")
        self.write("cute.arch.sync_threads()")
        value = self._element(replace(target, name=stage), f"{index}, {col}")
        self._over_columns(axes, "", f"{_place(target)} = {value}")
        self.write("cute.arch.sync_threads()")

    def emit_store(self, node: Node) -> None:
        program, buffer, (value, *masks) = self.program, self.program.buffer(node.name), node.args
        axes, row = TILE if len(buffer.shape) == 2 else ROW, f"b * {program.rows} + i"
        guards = [f"{row} < {buffer.shape[0]}"] * (buffer.shape[0] < program.blocks * program.rows)
        if is_vector_store(node, buffer, program.cols):
            with self.under(*(f"if {guard}" for guard in guards)):
                self.write(f"{node.name}[{row}, None].store({self._vector(value)})")
            return
        guards += [f"cutlass.Int32(j) < {size}" for size in buffer.shape[1:] if size < program.cols]
        place = row + ", j" * (axes == TILE)
        line = f"{node.name}[{place}] = {self.text(value)}"
        if node.form == "direct":
            line = f"cute.arch.store({self._address(node.name, place)}, {self.text(value)})"
        self._over_columns(axes, "", line, *guards, *map(self.text, masks))

    def emit_atomic(self, node: Node) -> None:
        index, value, *masks = map(self.text, node.args)
        line = f"cute.arch.atomic_{node.form}({node.name}.iterator + {index}, {value})"
        self._over_columns(int(node.value), "", line, *masks)

    def emit_for(self, node: Node, counter: Node) -> None:
        bounds = f"{self.plain(node.args[0])}, {self.plain(node.args[1])}, {node.value}"
        ranges = {"": f"range({bounds})", "static": f"cutlass.range_constexpr({bounds})"}
        steps = ranges.get(node.form, f"cutlass.range({bounds}, {node.form})")
        with self.under(f"for {counter.name} in {steps}"):
            self.emit(node.args[2])

    def emit_call(self, node: Node) -> None:
        names = ", ".join(["b, i", *self.free_names(node), *self._stages(node)])
        call = f"{self.temporary('helper')}({names})"
        results = ", ".join(each.name for each in node.written() if _is_rebound(each))
        with self.helper("@cute.jit", f"def {call}"):
            self.emit(node.args[0])
            if results:
                self.write(f"return {results}")
        self.write(f"{results} = {call}" if results else call)


def _place(variable: Node) -> str:
    place = "[j]" if variable.axes & COL else "[0]" * (variable.form == "list")
    return variable.name + place


def _whole(variable: Node) -> str:
    return variable.name if variable.form else f"{variable.name}.load()"


def _is_rebound(variable: Node) -> bool:
    """Whether a write gives the name a new object, which a helper must then return."""
    return variable.form == ("value" if variable.axes & COL else "")


def is_vector(node: Node) -> bool:
    """Whether the expression varies along the columns through variables alone."""
    return not any(each.axes & COL for each in node.find(*_SCALAR_ONLY))


def is_vector_assignment(node: Node) -> bool:
    whole = node.op == "assign" and "vector" in node.form and is_vector(node.args[0])
    return bool(whole and node.target and node.target.axes & COL)


def is_vector_store(node: Node, buffer: Buffer, cols: int) -> bool:
    whole_rows = buffer.shape[1:] == (cols,) and len(node.args) == 1
    return node.form == "vector" and whole_rows and is_vector(node.args[0])
