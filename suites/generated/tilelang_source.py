"""Writes a program in TileLang, on tiles in `T.Parallel` loops or with one row for each thread.

From TileLang's semantics: `//` and `%` round down, `T.copy` reads zeros past a tensor's end and
writes nothing there, and the compiler places the barriers around shared memory. Its simplifier may
assume that no integer overflows, so not even unsigned ones wrap here.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from kernelgate.fuzz import chains
from kernelgate.fuzz.dialect import Dialect, Geometry
from kernelgate.fuzz.dtypes import FLOAT8, FLOATS, INTEGERS, NUMBERS, SIGNED, bits, limits
from kernelgate.fuzz.emit import Emitter, uncast
from kernelgate.fuzz.program import COL, ROW, TILE, Buffer, Node, Program, const
from kernelgate.suites.generated import tilelang_chains, triggers

_COMMON = {
    "assign": [""],
    "exchange": [""],
    "store": [""],
    "atomic": [""],
    "if": [""],
    "while": [""],
    "call": [""],
}
_THREADS = _COMMON | {
    "assign": ["", "", "let", "init"],
    "for": ["", "", "static", "break", "continue"],
    "lanes": [
        *("up 32", "up 8", "down 32", "down 16", "bfly 32", "bfly 4", "index 32", "index 8"),
        *(f"{kind} 32" for kind in ("sum", "sum", "max", "min", "and", "or", "any", "all")),
    ],
    "fetch": ["add", "floordiv", "floormod", "max", "and"],
}
#: Each thread has a row in local memory.
_ROWS = _THREADS | {
    "assign": ["", "vectorized", "vectorized", "unroll"],
    "store": ["", "vectorized"],
    "copy": ["local"],
}
_TILES = _COMMON | {
    "assign": ["", "", "", "let", "nested", "copy"],
    "chain": tilelang_chains.FORMS,
    "copy": ["direct", "staged", "staged", "sliced", "direct padded"],
    "reduce": ["rows", "cols"],
    "scan": ["forward", "reverse"],
    "store": ["copy", "copy", "staged", "loop"],
    "for": ["", "", "static", "break", "continue", "unit 1", "unit 2", "unit 3"],
}
_PRODUCTS = _TILES | {
    "dot": ["Square", "FullRow", "FullCol"],
    "for": ["", "unit 1", "unit 2", "unit 2", "unit 3"],
}
_SPACES = dict.fromkeys((ROW, COL, TILE), ("", "", "shared"))
_SHUFFLES = {"up": "up", "down": "down", "bfly": "xor", "index": "sync"}
#: A scan takes at most two dimensions.
_DEEP_SCAN = triggers.steps(lambda step, _: step.kind == "scan" and step.shape[2:])
_UNSPECIALISED = "tl.disable_warp_specialized"
#: The bytes of shared memory that every GPU since Ampere has, less room for the compiler's own.
_SHARED_BYTES = 80_000


class TileLang(Emitter):
    surface = ("tilelang.language", "T")
    dialect = Dialect(
        geometries=[
            *(Geometry(n, 1, n, _THREADS, per_thread=True) for n in (32, 32, 64, 64, 96, 128, 128)),
            *(
                Geometry(n, cols, n, _ROWS, per_thread=True)
                for n, cols in [(32, 2), (32, 4), (32, 8), (32, 16), (64, 4), (64, 8)]
            ),
            *(
                Geometry(*shape, _TILES, spaces=_SPACES, lengths=(1, 2, 3))
                for shape in [
                    *((4, 32, 32), (8, 32, 64), (8, 64, 128), (16, 16, 32), (16, 64, 128)),
                    *((32, 8, 64), (32, 32, 128), (64, 16, 256), (2, 128, 64), (64, 8, 128)),
                    *((4, 8, 128), (6, 32, 96), (8, 24, 64), (3, 64, 32), (16, 32, 64)),
                ]
            ),
            *(
                Geometry(*shape, _PRODUCTS, spaces=_SPACES, lengths=(1, 2, 3))
                for shape in [
                    (16, 16, 32),
                    (32, 32, 64),
                    (64, 32, 128),
                    (64, 64, 128),
                    (128, 16, 256),
                ]
            ),
        ],
        operators={
            **dict.fromkeys(("min", "max", "abs", "clamp"), NUMBERS),
            **dict.fromkeys(("and", "or", "xor", "invert", "shl", "shr"), INTEGERS),
            **dict.fromkeys(("floordiv", "floormod", "truncdiv", "truncmod"), INTEGERS),
            **dict.fromkeys(("floor", "ceil", "round", "trunc", "div"), FLOATS),
            **dict.fromkeys(("sqrt", "fmod", "copysign", "power"), ("float32", "float64")),
            **dict.fromkeys(("popcount", "clz"), ("uint32", "uint64")),
            "ceildiv": INTEGERS,
            "neg": SIGNED + FLOATS,
            "bitcast": SIGNED[1:] + FLOATS,
            "float8": ("float32",),
        },
        reductions={
            **dict.fromkeys(("sum", "max", "min", "abssum", "absmax"), NUMBERS),
            **dict.fromkeys(("and", "or", "xor"), INTEGERS),
        },
        atomics={
            "add": ("int32", "uint32", "float16", "bfloat16", "float32", "float32"),
            **dict.fromkeys(("max", "min"), ("int32", "uint32")),
        },
        options=[
            *((), (), (), (_UNSPECIALISED,), (_UNSPECIALISED,)),
            (_UNSPECIALISED, "tl.enable_aggressive_shared_memory_merge"),
            (_UNSPECIALISED, "tl.disable_tma_lower"),
            (_UNSPECIALISED, "tl.disable_wgmma", "tl.force_let_inline"),
            ("tl.enable_lower_ldgstg", "tl.enable_lower_ldgstg_predicated"),
            ("tl.loop_unswitching_allow_non_trivial_else", "tl.storage_rewrite_detect_inplace"),
        ],
        products=("float16", "float16", "bfloat16", "float32", "int8", FLOAT8[0]),
        product_words=("", "", "", "clear", "left", "left right", "left right clear"),
        converts=True,
        steps=(1, 1, 2),
        pack=8,
    )
    templates: ClassVar = {
        "cast": "T.cast({0}, {dtype})",
        "bitcast": "T.reinterpret(value={0}, dtype={dtype})",
        "where": "T.if_then_else({0}, {1}, {2})",
        "and bool": "({0} and {1})",
        "or bool": "({0} or {1})",
        "not": "(not {0})",
        "clamp": "T.clamp({0}, {1}, {2})",
        "power": "T.pow({0}, {values[1]})",
        **{op: f"T.cast(T.{op}({{0}}), {{dtype}})" for op in ("popcount", "clz")},
        **{op: f"T.{op}({{0}}, {{1}})" for op in ("ceildiv", "fmod", "copysign")},
        "neg": "(-{0})",
        "invert": "(~{0})",
        **{op: f"T.{op}({{0}}, {{1}})" for op in ("min", "max", "truncdiv", "truncmod")},
        **{op: f"T.{op}({{0}})" for op in ("abs", "floor", "ceil", "round", "trunc", "sqrt")},
    }
    refusals: ClassVar = {
        "XOR-butterfly AllReduce requires": "the threads of a reduction must be a power of two",
        "Multiple writes to overlapping buffer regions": "only one stage may write a buffer",
        # A negative unsigned constant is not among these, since the compiler also makes its own.
        **dict.fromkeys(
            ("exceeds maximum of", "exceeds minimum of", "below minimum of", "exceeds range of"),
            "a constant must fit the type that it is cast to",
        ),
        "No valid warp partition for T.gemm": "the warps must cover the tile evenly",
        "'BufferRegion' object has no attribute 'shape'": "a reduction takes no slice",
        "Can't handle the body of the loop": "a pipeline's body must be several statements",
        "language' has no attribute 'transpose'": "there is no `T.transpose`",
        "language' has no attribute 'any_sync'": "there are no votes",
        "language' has no attribute 'all_sync'": "there are no votes",
        "unexpected keyword argument 'width'": "a shuffle takes no `width`",
        "missing 1 required positional argument: 'srcLane'": "`T.shfl_sync` needs its mask first",
    }

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._allocations: list[str] = []
        self._annotations: list[str] = []

    @classmethod
    def fits(cls, program: Program) -> bool:
        if any(map(_wraps_a_constant, program.body.find("cast"))) or _DEEP_SCAN(program):
            return False
        tile = program.rows * program.cols
        shared = [each for each in program.distinct("var") if each.form == "shared"]
        stages = max([1, *(_stages(loop) for loop in program.body.find("for"))])
        variables = sum(tile * bits(each.dtype) // 8 for each in shared) * stages
        return variables + sum(_staged_bytes(program, program.body)) <= _SHARED_BYTES

    def kernel(self) -> str:
        program = self.program
        declared = [f"{each.name}: {_tensor(each)}" for each in program.buffers]
        declared += [f"{each.name}: T.int32" for each in self.parameters]
        for each in program.distinct("var"):
            space = each.form or ("local" if program.per_thread else "fragment")
            call = f"{space}({self._shape(each.axes)}, " if self._indices(each.axes) else "var("
            self._allocations.append(f"{each.name} = T.alloc_{call}T.{each.dtype})")
        grid = f"with T.Kernel({program.blocks}, threads={program.threads}) as b"
        with self.under(f"def main({', '.join(declared)})", grid):
            if program.per_thread:
                self.write("i = T.get_thread_binding()")
            self.emit(program.body)
        self.lines[2:2] = [" " * 8 + line for line in (*self._allocations, *self._annotations)]
        imports = ["import tilelang", "import tilelang.language as T", ""]
        return "\n".join([*imports, *self.helpers, "@T.prim_func", *self.lines, ""])

    def launcher(self, arch: str) -> str:
        options = dict.fromkeys(self.program.options, True)
        return (
            f'target = tilelang.tvm.target.Target({{"kind": "cuda", "arch": "{arch}"}})\n'
            f"compiled = tilelang.compile(main, target=target, pass_configs={options})\n"
            f"launch = lambda *tensors: compiled(*tensors{self.scalars})"
        )

    def type_name(self, dtype: str) -> str:
        return f"T.{dtype}"

    def variable(self, node: Node) -> str:
        indices = self._indices(node.axes) if node.op == "var" else ""
        return f"{node.name}[{indices}]" if indices else node.name

    def load(self, node: Node) -> str:
        index, size = self.text(node.args[0]), self.program.buffer(node.name).shape[0]
        if node.args[1:]:
            other = self.text(node.args[1])
            return f"T.if_then_else({index} < {size}, {node.name}[{index}], {other})"
        return f"{node.name}[{index}]"

    def _indices(self, axes: int) -> str:
        return ("", "i", "j", "i, j")[axes & COL if self.program.per_thread else axes]

    def _shape(self, axes: int) -> tuple[int, ...]:
        rows, cols = self.program.extent(TILE)
        return ((), (rows,), (cols,), (rows, cols))[axes & COL if self.program.per_thread else axes]

    def _each(self, axes: int, form: str = "") -> str:
        """The header of the loop over the elements, if there is one."""
        indices, extents = self._indices(axes), ", ".join(map(str, self._shape(axes)))
        loop = form if form in ("vectorized", "unroll") else "serial"
        return (
            indices
            and f"for {indices} in T.{loop if self.program.per_thread else 'Parallel'}({extents})"
        )

    def _stage(self, shape: tuple[int, ...], dtype: str, space: str = "shared") -> str:
        name, call = self.temporary("s"), space.replace("swizzled", "shared")
        self._allocations.append(f"{name} = T.alloc_{call}({shape}, T.{dtype})")
        if space == "swizzled" and tilelang_chains.is_swizzled(shape, dtype):
            layout = f"tilelang.layout.make_swizzled_layout({name})"
            self._annotations.append(f"T.annotate_layout({{{name}: {layout}}})")
        return name

    def emit_assign(self, node: Node, target: Node) -> None:
        source, whole = uncast(node.args[0]), bool(self._indices(target.axes))
        value, loops = self.text(source), [self._each(target.axes, node.form)]
        if source.op == "const" and whole and not self.program.per_thread:
            return self.write(f"T.fill({target.name}, {self.text(node.args[0])})")
        if (
            node.form == "copy"
            and (source.op, source.axes) == ("var", target.axes)
            and whole
            and source != target
        ):
            return self.write(f"T.copy({source.name}, {target.name})")
        if node.form == "nested" and target.axes == TILE:
            loops = [self._each(ROW), self._each(COL)]
        with self.under(*loops):
            if (
                node.form in ("let", "init")
                and source.args
                and source.args[0].dtype == source.dtype
            ):
                value = self._with_name(source, node.form)
            self.write(f"{self.text(target)} = {value}")

    def _with_name(self, value: Node, form: str) -> str:
        """Binds the first operand to a name, or starts a variable with it and updates that."""
        name, first = self.temporary("t"), self.text(value.args[0])
        named = Node("var", value.dtype, name=name)
        text = self.text(replace(value, args=(named, *value.args[1:])))
        if form == "let":
            self.write(f"{name} = {first}")
            return text
        self.write(f"{name} = T.alloc_var(T.{value.dtype}, init={first})")
        self.write(f"{name} = {text}")
        return name

    def emit_copy(self, node: Node, target: Node) -> None:
        (top, left), (rows, cols) = map(self.plain, node.args), self.program.extent(TILE)
        places = {
            "local": f"{top} + i, {left}:{left} + {cols}",
            "sliced": f"{top}:{top} + {rows}, {left}:{left} + {cols}",
        }
        source = f"{node.name}[{places.get(node.form, f'{top}, {left}')}]"
        if node.value:
            other = self.literal(const(node.value, target.dtype))
            self._annotations.append(f"T.annotate_safe_value({{{node.name}: {other}}})")
        if node.form == "staged":
            stage = self._stage(self._shape(TILE), target.dtype)
            self.write(f"T.copy({source}, {stage})")
            source = stage
        self.write(f"T.copy({source}, {target.name})")

    def emit_chain(self, node: Node, target: Node) -> None:
        """The tile moves to a new buffer before each step that needs it in another space."""
        name, space, dtype = node.args[0].name, "", target.dtype
        steps = list(chains.plan(node, self.program))
        for step in steps:
            if space != tilelang_chains.space(step):
                space = tilelang_chains.space(step)
                self.write(f"T.copy({name}, {(name := self._stage(step.shape, dtype, space))})")
            if step.kind in tilelang_chains.IN_PLACE:
                result = name
            elif step.kind == "reshape":
                result = self.temporary("t")
            else:
                result = self._stage(step.result, dtype, space)
            for line in tilelang_chains.step_lines(step, name, result, dtype, self._stage):
                self.write(line)
            name = result
        if steps and steps[-1].result != self._shape(TILE):
            if space != "shared":
                self.write(f"T.copy({name}, {(name := self._stage(steps[-1].result, dtype))})")
            self.write(f"{name}r = T.reshape({name}, {self._shape(TILE)})")
            name += "r"
        if name != target.name:
            self.write(f"T.copy({name}, {target.name})")

    def emit_lanes(self, node: Node, target: Node) -> None:
        (kind, width), value = node.form.split(), self.text(node.args[0])
        dtype = self.type_name(target.dtype)
        if kind in _SHUFFLES:
            value = f"T.shfl_{_SHUFFLES[kind]}({value}, {node.value}, width={width})"
        elif kind in ("any", "all"):
            value = f"T.cast(T.cast(T.{kind}_sync({value} > {dtype}(0)) != 0, T.int32), {dtype})"
        else:
            value = f"T.warp_reduce_{'bit' * (kind in ('and', 'or'))}{kind}({value})"
        self.write(f"{target.name} = {value}")

    def emit_fetch(self, node: Node, target: Node) -> None:
        amount, other = map(self.text, node.args)
        old = f"T.atomic_add({node.name}[b * {self.program.rows} + i], {amount}, return_prev=True)"
        self.write(f"{target.name} = T.cast({self.fetched(node, old, other)}, T.int32)")

    def emit_reduce(self, node: Node, target: Node) -> None:
        op = f"bit{node.form}" if node.form in ("and", "or", "xor") else node.form
        rest = f"dim={int(target.axes != COL)}" + (", clear=False" if node.value else "")
        self.write(f"T.reduce_{op}({node.args[0].name}, {target.name}, {rest})")

    def emit_scan(self, node: Node, target: Node) -> None:
        if node.args[0] != target:
            self.write(f"T.copy({node.args[0].name}, {target.name})")
        self.write(f"T.cumsum({target.name}, dim={node.value}, reverse={node.form == 'reverse'})")

    def emit_exchange(self, node: Node, target: Node) -> None:
        (source, index), place = node.args, ["i", "j"] if target.axes == TILE else ["i"]
        stage = self._stage(self.program.extent(TILE)[: len(place)], target.dtype)
        if self.program.per_thread:
            with self.under(self._each(target.axes)):
                self.write(f"{stage}[{', '.join(place)}] = {self.text(source)}")
        else:
            self.write(f"T.copy({source.name}, {stage})")
        place[int(node.value)] = self.text(index)
        with self.under(self._each(target.axes)):
            self.write(f"{self.text(target)} = {stage}[{', '.join(place)}]")

    def emit_dot(self, node: Node, target: Node) -> None:
        (offset, left, right), (rows, cols), stages = node.args, self._shape(TILE), []
        for arg, start, size in ((left, f"b * {rows}", rows), (right, "0", cols)):
            order = 1 if arg.form == "across" else -1
            dtype, place = self.program.buffer(arg.name).dtype, (start, self.plain(offset))[::order]
            stages.append(self._stage((size, int(node.value))[::order], dtype))
            self.write(f"T.copy({arg.name}[{', '.join(place)}], {stages[-1]})")
            if ("left", "right")[len(stages) - 1] in node.form:
                stages[-1] = self._stage((size, int(node.value))[::order], dtype, "fragment")
                self.write(f"T.copy({self._allocations[-2].split()[0]}, {stages[-1]})")
        turned = f"transpose_A={left.form != 'across'}, transpose_B={right.form == 'across'}"
        policy = f"policy=T.GemmWarpPolicy.{node.form.split()[0]}"
        policy += ", clear_accum=True" * ("clear" in node.form)
        self.write(f"T.gemm({', '.join(stages)}, {target.name}, {turned}, {policy})")

    def emit_store(self, node: Node) -> None:
        program, buffer, (value, *masks) = self.program, self.program.buffer(node.name), node.args
        axes, top = TILE if len(buffer.shape) == 2 else ROW, f"b * {program.rows}"
        value = uncast(value)
        if node.form in ("copy", "staged") and (value.op, value.axes, masks) == ("var", axes, []):
            source = value.name
            if node.form == "staged":
                source = self._stage(self._shape(axes), buffer.dtype)
                self.write(f"T.copy({value.name}, {source})")
            return self.write(f"T.copy({source}, {node.name}[{top}{', 0' * (axes == TILE)}])")
        guards = [f"{top} + i < {buffer.shape[0]}"] * (
            buffer.shape[0] < program.blocks * program.rows
        )
        guards += [f"j < {size}" for size in buffer.shape[1:] if size < program.cols]
        guards += map(self.text, masks)
        with self.under(self._each(axes, node.form), *(f"if {guard}" for guard in guards)):
            self.write(f"{node.name}[{top} + i{', j' * (axes == TILE)}] = {self.text(value)}")

    def emit_atomic(self, node: Node) -> None:
        index, value, *masks = (
            self.text(uncast(arg)) if n == 1 else self.text(arg) for n, arg in enumerate(node.args)
        )
        with self.under(self._each(int(node.value)), *(f"if {mask}" for mask in masks)):
            self.write(f"T.atomic_{node.form}({node.name}[{index}], {value})")

    def emit_for(self, node: Node, counter: Node) -> None:
        bounds = f"{self.plain(node.args[0])}, {self.plain(node.args[1])}"
        if stages := _stages(node):
            steps = f"T.Pipelined({bounds}, num_stages={stages})"
        else:
            step = f", {node.value}" if node.value != 1 else ""
            steps = f"T.{'unroll' if node.form else 'serial'}({bounds}{step})"
        with self.under(f"for {counter.name} in {steps}"):
            self.emit(node.args[2])

    def emit_while(self, node: Node, counter: Node) -> None:
        self._allocations.append(f"{counter.name} = T.alloc_var(T.int32)")
        super().emit_while(node, counter)

    def emit_call(self, node: Node) -> None:
        """A macro takes all that it names, and the scalars that it writes by reference."""
        name, allocated = self.temporary("helper"), len(self._allocations)
        scalars = [each.name for each in node.written() if not self._indices(each.axes)]
        scalars += [each.target.name for each in node.find("while") if each.target]
        with self.helper("@T.macro", "def"):
            self.emit(node.args[0])
            names = ["b", *["i"] * self.program.per_thread, *self.free_names(node)]
            names += [line.split()[0] for line in self._allocations[allocated:]]
            declared = (f"{each}: T.Ref" if each in scalars else each for each in names)
            self.lines[1] = f"def {name}({', '.join(declared)}):"
        self.write(f"{name}({', '.join(names)})")


def _wraps_a_constant(cast: Node) -> bool:
    """TileLang refuses a cast of a constant that does not fit, also of one that it has folded."""
    source = cast.args[0]
    if cast.dtype not in INTEGERS or source.dtype not in INTEGERS:
        return False
    least, most = limits(cast.dtype)
    if source.op == "const":
        return not least <= source.value <= most
    return all(each.args or each.op == "const" for each in source.walk()) and not source.find(
        "load"
    )


def _stages(node: Node) -> int:
    """The stages of a pipelined loop, and 0 for any other statement."""
    return int(node.form[-1]) if node.op == "for" and node.form.startswith("unit") else 0


def _staged_bytes(program: Program, node: Node, copies: int = 1) -> Iterator[int]:
    """A bound on the shared memory of each statement. A reduction or a scan may take a tile too."""
    if node.op == "dot":
        width = bits(program.buffer(node.args[2].name).dtype)
        yield (program.rows + program.cols) * int(node.value) * width // 8 * copies
    elif node.op == "chain":  # Each step may take two tiles and a workspace.
        yield (
            math.prod(program.extent(TILE))
            * bits(node.args[0].dtype)
            // 8
            * copies
            * (2 * len(node.args) - 1)
        )
    elif node.form == "staged" or node.op in ("exchange", "reduce", "scan"):
        dtype = (node.target or node.args[0]).dtype
        yield math.prod(program.extent(TILE)) * bits(dtype) // 8 * copies
    elif not node.dtype:
        for arg in node.args:
            yield from _staged_bytes(program, arg, copies * max(_stages(node), 1))


def _tensor(buffer: Buffer) -> str:
    if buffer.padding:
        return f"T.StridedTensor({buffer.shape}, {buffer.strides}, T.{buffer.dtype})"
    return f"T.Tensor({buffer.shape}, T.{buffer.dtype})"
