"""Writes a program in Triton. Every value that varies is a tensor of two dimensions.

From Triton's semantics: `//` and `%` truncate, integers wrap, a literal beside a tensor takes the
tensor's type, and reductions and `tl.maximum` may widen their result.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from kernelgate.fuzz import chains
from kernelgate.fuzz.dialect import Dialect, Geometry
from kernelgate.fuzz.dtypes import FLOAT8, FLOATS, INTEGERS, NUMBERS, SIGNED, bits
from kernelgate.fuzz.emit import Emitter, factor, number, uncast
from kernelgate.fuzz.program import COL, ROW, TILE, Node, const
from kernelgate.suites.generated import triton_chains

_STATEMENTS = {
    "assign": [""],
    "copy": ["masked", "masked padded", "whole", "whole hinted", "descriptor"],
    "reduce": ["rows", "cols"],
    "scan": ["forward", "reverse"],
    "exchange": [""],
    "chain": triton_chains.FORMS,
    "store": ["", "", "", "descriptor"],
    "atomic": [""],
    "if": ["", "", "return"],
    "for": [
        *("", "", "static", "num_stages=1", "num_stages=3", "num_stages=4"),
        *("flatten=True", "flatten=True", "assumed", "loop_unroll_factor=2", "disable_licm=True"),
    ],
    "while": [""],
    "call": [""],
}
_PRODUCTS = _STATEMENTS | {"dot": ["", "chained", "added"]}
_WORDS = ("int32", "uint32", "int64", "uint64")
_FLOAT8 = {"float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"}
_COMBINED = {"sum": "({} + {})", "xor": "({} ^ {})", "max": "tl.maximum({}, {})"}


class Triton(Emitter):
    surface = ("triton.language", "tl")
    dialect = Dialect(
        geometries=[
            Geometry(rows, cols, threads, statements)
            for shapes, statements in [
                (((1, 64), (2, 256), (4, 4), (8, 32), (16, 16), (32, 2), (64, 8)), _STATEMENTS),
                (((128, 4), (32, 32)), _STATEMENTS),
                (((16, 16), (32, 16), (64, 32)), _PRODUCTS),
            ]
            for rows, cols in shapes
            for threads in (32, 64, 128, 128, 256)
            if rows * cols <= 16 * threads
        ],
        operators={
            **dict.fromkeys(("min", "max", "abs"), NUMBERS),
            **dict.fromkeys(("and", "or", "xor", "invert", "shl", "shr"), INTEGERS),
            **dict.fromkeys(("truncdiv", "truncmod"), INTEGERS),
            **dict.fromkeys(("floor", "ceil", "fma"), ("float32", "float64")),
            **dict.fromkeys(("div", "fmod", "clamp"), FLOATS),
            "sqrt": ("float32",),
            "ceildiv": ("int32", "int64"),
            "mulhi": ("uint32",),
            "neg": SIGNED + FLOATS,
            "bitcast": SIGNED[1:] + FLOATS,
            "float8": ("float32",),
        },
        reductions={**dict.fromkeys(("sum", "max", "min"), NUMBERS), "xor": INTEGERS},
        atomics={
            "add": ("int32", "uint32", "int64", "float16", "float32", "float64"),
            **dict.fromkeys(("max", "min"), (*_WORDS, "float32", "float64")),
            **dict.fromkeys(("and", "or", "xor"), _WORDS),
        },
        options=[
            (f"num_stages={stages}", *more)
            for stages in (1, 2, 3, 4)
            for more in ((), (), ("enable_fp_fusion=False",))
        ],
        products=("float16", "float16", "bfloat16", "float32", "int8", *FLOAT8),
        product_words=("", "", "transposed", "descriptor"),
        converts=True,
        wraps=True,
    )
    templates: ClassVar = {
        "cast": "{0}.to({dtype})",
        "bitcast": "{0}.to({dtype}, bitcast=True)",
        "where": "tl.where({0}, {1}, {2})",
        "min": "tl.minimum({0}, {1})",
        "max": "tl.maximum({0}, {1})",
        "min bfloat16": "tl.minimum({0}, {1}).to({dtype})",
        "max bfloat16": "tl.maximum({0}, {1}).to({dtype})",
        "not": "(~{0})",
        "sqrt": "tl.sqrt_rn({0})",
        "ceildiv": "tl.cdiv({0}, {1})",
        "mulhi": "tl.umulhi({0}, {1})",
        "fma": "tl.fma({0}, {1}, {2})",
        "clamp": "tl.clamp({0}, {1}, {2}).to({dtype})",
        "neg": "(-{0})",
        "invert": "(~{0})",
        **{op: f"tl.{op}({{0}})" for op in ("abs", "floor", "ceil")},
    }
    refusals: ClassVar = {
        "out of resource": "the program needs more shared memory than the GPU has",
        "not supported in this architecture": "the GPU lacks a type of the program",
    }

    def kernel(self) -> str:
        rows, cols = self.program.extent(TILE)
        with self.under(f"def kernel({', '.join(self.names)})"):
            places = f"tl.arange(0, {rows})[:, None], tl.arange(0, {cols})[None, :]"
            self.write(f"b, i, j = tl.program_id(0), {places}")
            self.emit(self.program.body)
        imports = ["import triton", "import triton.language as tl", ""]
        return "\n".join([*imports, *self.helpers, "@triton.jit", *self.lines, ""])

    def launcher(self, arch: str) -> str:
        """Compiles ahead of time, which needs no GPU, with the hints that a launch would give."""
        program, count = self.program, len(self.program.buffers)
        types = [f"*{_short(each.dtype)}" for each in program.buffers]
        signature = dict(zip(self.names, types + ["i32"] * len(self.parameters), strict=True))
        sixteens = [count + n for n, each in enumerate(self.parameters) if each.value % 16 == 0]
        hints = f'{{(n,): [["tt.divisibility", 16]] for n in {[*range(count), *sixteens]}}}'
        options = ", ".join([f"num_warps={program.threads // 32}", *program.options])
        capability = arch.removeprefix("sm_").rstrip("af")
        # A descriptor lives in scratch memory, which the caller must provide.
        scratch = "triton.set_allocator(lambda size, *_: tensors[0].new_empty(size)) or "
        scratch *= any("descriptor" in node.form for node in program.body.walk())
        return (
            f"source = triton.compiler.ASTSource(kernel, {signature}, attrs={hints})\n"
            f'target = triton.backends.compiler.GPUTarget("cuda", {capability}, 32)\n'
            f"compiled = triton.compile(source, target=target, options=dict({options}))\n"
            f"launch = lambda *tensors: {scratch}"
            f"compiled[{program.blocks}, 1, 1](*tensors{self.scalars})"
        )

    def type_name(self, dtype: str) -> str:
        return f"tl.{_FLOAT8.get(dtype, dtype)}"

    def literal(self, node: Node) -> str:
        return f"tl.full((), {number(node)}, {self.type_name(node.dtype)})"

    def variable(self, node: Node) -> str:
        # The counter of a static loop is a Python integer, whose `//` and `%` would round down.
        return f"tl.cast({node.name}, tl.int32)" if node.op == "counter" else node.name

    def load(self, node: Node) -> str:
        index, size = self.text(node.args[0]), self.program.buffer(node.name).shape[0]
        masked = "".join(f", {index} < {size}, {self.text(other)}" for other in node.args[1:])
        return f"tl.load({node.name} + {index}{masked})"

    def _spread(self, node: Node, axes: int) -> str:
        if node.axes == axes:
            return self.text(node)
        return f"tl.broadcast_to({self.text(node)}, {self.program.extent(axes)})"

    def _window(self, name: str, row: str, col: str, other: float | None = 0.0) -> str:
        buffer, mask = self.program.buffer(name), ""
        if other is not None:
            mask = f", ({row} < {buffer.shape[0]}) & ({col} < {buffer.shape[1]}), {other}"
        return f"tl.load({name} + ({row}) * {buffer.strides[0]} + ({col}){mask})"

    def _descriptor(self, name: str, block: tuple[int, ...], left: Node) -> str:
        """Empty unless the rows, their pitch and the block's first column are whole 16 bytes."""
        buffer = self.program.buffer(name)
        sizes = (buffer.strides[0], buffer.shape[-1], block[-1], factor(left))
        if len(buffer.shape) < 2 or any(size * bits(buffer.dtype) % 128 for size in sizes):
            return ""
        shapes = ", ".join(str(list(each)) for each in (buffer.shape, buffer.strides, block))
        return f"tl.make_tensor_descriptor({name}, {shapes})"

    def emit_chain(self, node: Node, target: Node) -> None:
        self.write(f"{(name := self.temporary('t'))} = {node.args[0].name}")
        for step in chains.plan(node, self.program):
            for line in triton_chains.step_lines(self, step, name, self.type_name(target.dtype)):
                self.write(line)
        self.write(f"{target.name} = tl.reshape({name}, {self.program.extent(TILE)})")

    def emit_assign(self, node: Node, target: Node) -> None:
        self.write(f"{target.name} = {self._spread(node.args[0], target.axes)}")

    def emit_copy(self, node: Node, target: Node) -> None:
        top, left = map(self.plain, node.args)
        block, col = self.program.extent(TILE), f"{left} + j"
        if node.form == "descriptor" and (made := self._descriptor(node.name, block, node.args[1])):
            return self.write(f"{target.name} = {made}.load([{top}, {left}])")
        if "hinted" in node.form:
            multiple = math.gcd(factor(node.args[1]), 64)
            run = f"tl.multiple_of({left} + tl.arange(0, {block[1]}), {multiple})"
            col = f"tl.max_contiguous({run}, {block[1]})[None, :]"
        other = None if "whole" in node.form else node.value
        self.write(f"{target.name} = {self._window(node.name, f'{top} + i', col, other)}")

    def emit_reduce(self, node: Node, target: Node) -> None:
        function, axis = {"xor": "xor_sum"}.get(node.form, node.form), int(target.axes != COL)
        dtype = self.type_name(target.dtype)
        value = f"tl.{function}({node.args[0].name}, {axis}, keep_dims=True).to({dtype})"
        if node.value:
            value = _COMBINED.get(node.form, "tl.minimum({}, {})").format(target.name, value)
            value += f".to({dtype})"
        self.write(f"{target.name} = {value}")

    def emit_scan(self, node: Node, target: Node) -> None:
        sums = f"tl.cumsum({node.args[0].name}, {node.value}, reverse={node.form == 'reverse'})"
        self.write(f"{target.name} = {sums}.to({self.type_name(target.dtype)})")

    def emit_exchange(self, node: Node, target: Node) -> None:
        source, index = node.args[0].name, self._spread(node.args[1], target.axes)
        self.write(f"{target.name} = tl.gather({source}, {index}, {node.value})")

    def _operand(self, node: Node, side: int) -> str:
        """The product's left operand for the side 0, and its right one for the side 1."""
        arg, offset, depth = node.args[1 + side], self.plain(node.args[0]), int(node.value)
        if arg.op == "var":
            return arg.name
        order = 1 if arg.form == "across" else -1
        starts = [("0" if side else f"b * {self.program.rows}"), offset][::order]
        block = (self.program.extent(TILE)[side], depth)[::order]
        turned = (order == 1) == bool(side)
        left = node.args[0] if order == 1 else const(0 if side else self.program.rows)
        if "descriptor" in node.form and (made := self._descriptor(arg.name, block, left)):
            return f"{made}.load([{', '.join(starts)}]){'.T' * turned}"
        late = turned and "transposed" in node.form
        axes = ("[:, None]", "[None, :]")[:: -1 if turned and not late else 1]
        places = zip(starts, block, axes, strict=True)
        row, col = (f"{start} + tl.arange(0, {size}){axis}" for start, size, axis in places)
        return self._window(arg.name, row, col) + ".T" * late

    def emit_dot(self, node: Node, target: Node) -> None:
        a, b, total = self._operand(node, 0), self._operand(node, 1), target.name
        product = f"tl.dot({a}, {b}, {total}, out_dtype={self.type_name(target.dtype)})"
        added = "added" in node.form
        self.write(f"{total} += tl.dot({a}, {b})" if added else f"{total} = {product}")

    def emit_store(self, node: Node) -> None:
        program, buffer = self.program, self.program.buffer(node.name)
        row, axes = f"(b * {program.rows} + i)", TILE if len(buffer.shape) == 2 else ROW
        value, block = node.args[0], program.extent(TILE)
        made = self._descriptor(node.name, block, const(0)) if node.form else ""
        if made and not node.args[1:]:
            return self.write(f"{made}.store([b * {program.rows}, 0], {self._spread(value, TILE)})")
        masks = [self.text(mask) for mask in node.args[1:]]
        masks += [f"({row} < {buffer.shape[0]})"] * (
            buffer.shape[0] < program.blocks * program.rows
        )
        masks += [f"(j < {size})" for size in buffer.shape[1:] if size < program.cols]
        place = f"{row} * {buffer.strides[0]} + j" if axes == TILE else row
        mask = f", {' & '.join(masks)}" if masks else ""
        self.write(f"tl.store({node.name} + {place}, {self.text(uncast(value))}{mask})")

    def emit_atomic(self, node: Node) -> None:
        index, *rest = (self._spread(arg, int(node.value)) for arg in node.args)
        self.write(f"tl.atomic_{node.form}({node.name} + {index}, {', '.join(rest)})")

    def emit_if(self, node: Node) -> None:
        """The form `return` is a helper that returns early."""
        if not node.form:
            return super().emit_if(node)
        with self._called(node) as results:
            with self.under(f"if {self.text(node.args[0])}"):
                self.emit(node.args[1])
                self.write(f"return {results}")
            self.emit(node.args[2])

    def emit_for(self, node: Node, counter: Node) -> None:
        bounds = f"{self.plain(node.args[0])}, {self.plain(node.args[1])}, {node.value}"
        ranges = {"": f"range({bounds})", "static": f"tl.static_range({bounds})"}
        ranges["assumed"] = ranges[""]
        steps = ranges.get(node.form, f"tl.range({bounds}, {node.form})")
        with self.under(f"for {counter.name} in {steps}"):
            if node.form == "assumed":
                start = self.plain(node.args[0]) if node.args[0].op == "const" else ""
                sign = ">=" if node.value > 0 else "<="
                self.write(f"tl.assume({counter.name} {sign} {start})" if start else "pass")
            self.emit(node.args[2])

    def emit_call(self, node: Node) -> None:
        with self._called(node):
            self.emit(node.args[0])

    @contextmanager
    def _called(self, node: Node) -> Iterator[str]:
        """Write into a helper that takes what the statement names, and returns what it writes."""
        call = f"{self.temporary('helper')}({', '.join(['b, i, j', *self.free_names(node)])})"
        results = ", ".join(each.name for each in node.written())
        with self.helper("@triton.jit", f"def {call}"):
            yield results
            if results:
                self.write(f"return {results}")
        self.write(f"{results} = {call}" if results else call)


def _short(dtype: str) -> str:
    """The type's name in a signature."""
    if dtype in FLOAT8:
        return _FLOAT8[dtype].replace("float", "fp")
    return {"i": "i", "u": "u", "f": "fp", "b": "bf"}[dtype[0]] + str(bits(dtype))
