"""For each known issue of TileLang that the generator can reach, the programs that may meet it."""

import math
from collections.abc import Collection

from kernelgate.fuzz.arithmetic import COMPARISONS
from kernelgate.fuzz.chains import Step
from kernelgate.fuzz.dtypes import FLOATS, INDEX, INTEGERS, SIGNED, UNSIGNED, bits
from kernelgate.fuzz.emit import factor, uncast
from kernelgate.fuzz.lanes import SHUFFLES, VOTES
from kernelgate.fuzz.language import Trigger
from kernelgate.fuzz.program import LOOPS, TILE, Node, Program
from kernelgate.suites.generated.triggers import (
    Test,
    both,
    casts,
    either,
    has,
    reduces,
    steps,
    typed,
)

_HALVES = ("float16", "bfloat16")
_FLOORED = ("floordiv", "floormod", "ceildiv")


def _reads(nodes: Collection[Node], variables: Collection[Node]) -> bool:
    return any(each in variables for node in nodes for each in node.find("var"))


def _is_pipeline(node: Node) -> bool:
    return node.op == "for" and node.form.startswith("unit")


def _pipelines(test: Test) -> Trigger:
    return has("for", where=lambda node: _is_pipeline(node) and test(node))


def _uses_shared(node: Node) -> bool:
    ops = ("exchange", "reduce", "scan", "dot", "chain")
    return any(each.op in ops or each.form in ("shared", "staged") for each in node.walk())


def _shared_loads(node: Node) -> list[Node]:
    """The statements that may become TMA copies."""
    copies = (each for each in node.find("copy") if each.target)
    staged = [e for e in copies if e.form == "staged" or (e.target and e.target.form == "shared")]
    return staged + node.find("dot")


def _specialised(trigger: Trigger) -> Trigger:
    return lambda program: "tl.disable_warp_specialized" not in program.options and trigger(program)


def _merging(program: Program) -> bool:
    return "tl.enable_aggressive_shared_memory_merge" in program.options


def _pipeline_inside(op: str) -> Trigger:
    def holds(node: Node) -> bool:
        inner = (loop for arg in node.args for loop in arg.find("for"))
        return any(_is_pipeline(loop) and _shared_loads(loop) for loop in inner)

    return _specialised(has(op, where=holds))


def _uneven_shared_store(program: Program) -> bool:
    """A copy out of shared memory in which a row, its start or its pitch is not whole 16 bytes."""
    for node in program.body.find("store"):
        value, buffer = uncast(node.args[0]), program.buffer(node.name)
        if value.op == "var" and (node.form == "staged" or (node.form, value.form) == _FROM_SHARED):
            sizes = (program.cols, buffer.strides[0]) if value.axes == TILE else (program.rows,)
            if any(size * bits(buffer.dtype) % 128 for size in (*sizes, buffer.shape[-1])):
                return True
    return False


def _uneven_shared_load(program: Program) -> bool:
    for node in _shared_loads(program.body):
        buffer = program.buffer(node.name or node.args[2].name)
        start = node.args[1 if node.op == "copy" else 0]
        sizes = (program.cols, buffer.strides[0], buffer.shape[1], factor(start))
        if any(size * bits(buffer.dtype) % 128 for size in sizes):
            return True
    return False


def _short_stage(program: Program) -> bool:
    loops = filter(_is_pipeline, program.body.find("for"))
    targets = [node.target for loop in loops for node in _shared_loads(loop) if node.target]
    return any(program.rows * program.cols * bits(each.dtype) % 1024 for each in targets)


def _uneven_threads(program: Program) -> bool:
    return not all(map(_is_power_of_two, (program.rows, program.cols, program.threads)))


def _repeats_condition(node: Node) -> bool:
    conditions = [each.args[0] for each in node.args if each.op == "if"]
    return len(set(conditions)) < len(conditions)


def _on_tiles(trigger: Trigger) -> Trigger:
    """Also on a thread's row, since its loops are vectorized too."""
    return lambda program: program.cols > 1 and trigger(program)


def _atomic_adds(test: Test) -> Trigger:
    def matches(node: Node) -> object:
        return node.form == "add" and node.args[1].dtype in FLOATS and test(node)

    return _on_tiles(has("atomic", where=matches))


def _carries_offset(loop: Node) -> bool:
    return _reads([arg for node in _shared_loads(loop) for arg in node.args], loop.written())


def _loads_under_a_flag(loop: Node) -> bool:
    return _reads([each.args[0] for each in loop.find("if") if _shared_loads(each)], loop.written())


def _loads_for_counted_trips(loop: Node) -> bool:
    return bool(_shared_loads(loop)) and any(bound.op != "const" for bound in loop.args[:2])


def _breaks_its_only_trip(loop: Node) -> bool:
    """Bounds that are computed from constants may give one trip too."""
    start, stop, inner = loop.args
    if start.op == stop.op == "const":
        single = len(range(int(start.value), int(stop.value), int(loop.value))) == 1
    else:
        single = not any(each.find("var", "param", "row", "counter") for each in (start, stop))
    return single and any(each.op == "leave" for each in inner.args)


def _trips_are_a_quotient(loop: Node) -> bool:
    dynamic = [bound for bound in loop.args[:2] if bound.op != "const"]
    return any(abs(loop.value) > 1 or bound.find("floordiv") for bound in dynamic)


def _guarded_cast(program: Program) -> bool:
    def guarded(node: Node) -> bool:
        whole = (program.blocks * program.rows, program.cols)
        shape = program.buffer(node.name).shape
        return len(node.args) > 1 or shape != whole[: len(shape)]

    return any(node.args[0].find("cast") and guarded(node) for node in program.body.find("store"))


def _is_uneven_fill(program: Program) -> bool:
    def count(step: Step) -> int:
        return math.prod(step.shape) // step.size * (step.stop - step.start)

    return steps(
        lambda step, _: (
            step.kind == "fill" and count(step) > program.threads and count(step) % program.threads
        )
    )(program)


def _tests_a_top_bit(node: Node) -> bool:
    literals = [each for each in node.args[0].find("const") if each.dtype in UNSIGNED]
    return any(each.value >= 2 ** (bits(each.dtype) - 1) - 1 for each in literals)


def _orders_a_nan(node: Node) -> bool:
    return any("nan" in each.form and each.form[0] in "lg" for each in node.find("unordered"))


def _divides_a_reversed_index(node: Node) -> bool:
    subtracted = [each.args[-1] for each in node.args[0].find("sub", "neg")]
    return node.dtype == INDEX and any(e.find("row", "col", "block", "counter") for e in subtracted)


def _divides_a_falling_counter(loop: Node) -> bool:
    dividends = [each.args[0] for each in loop.find("mod", *_FLOORED)]
    return loop.value < 0 and any(loop.target in each.find("counter") for each in dividends)


def _has_an_unsigned_maximum(node: Node) -> bool:
    return any(each.dtype in UNSIGNED for each in node.find("max", "clamp"))


def _has_a_masked_operand(atomic: Node) -> bool:
    return any(load.args[1:] for arg in atomic.args[:2] for load in arg.find("load"))


def _splits_16_columns(program: Program) -> bool:
    """Two warpgroups share the columns if the policy says so, or if the rows are too few."""
    by_columns = has("dot", where=lambda node: "FullCol" in node.form or program.rows < 128)
    return program.cols == 16 and program.threads == 256 and by_columns(program)


def _copies_an_uneven_part(step: Step, dtype: str) -> bool:
    parts = (step.start, step.size - step.start)
    return step.kind == "roll" and not all(map(_is_power_of_two, parts))


def _is_power_of_two(size: int) -> bool:
    return not size & size - 1


def _constant_init(node: Node) -> bool:
    return node.form == "init" and any(arg.op == "const" for arg in node.args[0].args[:1])


_UNEVEN_PART = steps(
    lambda step, _: (
        step.kind == "reduce"
        and "part" in step.words
        and not _is_power_of_two(step.stop - step.start)
    )
)
_FRAGMENT_FILL = steps(
    lambda step, _: step.words == ("fill", "fragment") and step.start % (step.stop - step.start)
)
_FROM_SHARED = ("copy", "shared")
_LOADING_PIPELINE = _pipelines(_shared_loads)
_SPECIALISED = _specialised(_LOADING_PIPELINE)
_SHARED_IN_WHILE = has("while", where=_uses_shared)
_STAGED_VARIABLE = _pipelines(lambda loop: any(each.form == "shared" for each in loop.written()))
_UNEVEN_REDUCTION = both(
    either(has("reduce"), steps(lambda step, _: step.kind == "reduce")), _uneven_threads
)
_MERGED_IN_LOOP = both(_merging, has(*LOOPS, where=_uses_shared))
_SIBLINGS = has("body", where=lambda node: sum(map(_is_pipeline, node.args)) > 1)
_SCAN_DOWN = either(
    has("scan", where=lambda node: node.value == 0),
    steps(lambda step, _: step.kind == "scan" and step.dim < len(step.shape) - 1),
)
_CONVERTING_ATOMIC = _atomic_adds(lambda node: node.args[1].find("cast"))
_ALL_REDUCTIONS = ("sum", "max", "min", "abssum", "absmax")


_TILELANG: dict[str, Trigger] = {
    "integer-to-bfloat16": either(
        casts(INTEGERS, ["bfloat16"]),
        has(
            "lanes",
            where=lambda node: node.form[:3] in ("any", "all") and node.args[0].dtype == "bfloat16",
        ),
    ),
    "subnormal-literal": has("const", where=lambda node: 0 < abs(node.value) < 2.0**-126),
    "round-ties-away": has("round"),
    "half-rounding": has("floor", "ceil", "round", "trunc", where=typed(_HALVES)),
    "vector-min-of-halves": _on_tiles(has("min", "max", "clamp", where=typed(_HALVES))),
    "vector-select": _on_tiles(has(*_FLOORED, where=lambda n: n.find("var", "load"))),
    "vector-of-eight-conditions": _on_tiles(has(*_FLOORED, where=typed(("int8", "int16")))),
    "reinterpreted-int64-narrowed": has(
        "bitcast", where=lambda n: n.dtype == "float64" and n.args[0].op not in ("var", "load")
    ),
    "int64-to-half": casts(("int64", "uint64"), _HALVES),
    "reversed-index-divided": either(
        has("mod", *_FLOORED, where=_divides_a_reversed_index),
        has("for", where=_divides_a_falling_counter),
    ),
    "unsigned-maximum-decides-if": has(*COMPARISONS, where=_has_an_unsigned_maximum),
    "narrow-complement-negative": has("invert", where=typed(("uint8", "uint16"))),
    "masked-operand-skips-atomic": has("atomic", where=_has_a_masked_operand),
    "negative-int8-fill": has(
        "assign", where=lambda n: n.args[0].dtype == "int8" and n.args[0].value < 0
    ),
    "guarded-cast-stores-whole-vector": _on_tiles(_guarded_cast),
    "guarded-cast-stores-stale-lanes": _on_tiles(_guarded_cast),
    "loop-bound-reread": has("for", where=lambda node: _reads(node.args[:2], node.written())),
    "empty-loop-runs-once": has("for", where=_trips_are_a_quotient),
    "break-leaves-outer-loop": has("for", where=_breaks_its_only_trip),
    "merged-ifs": has("body", where=_repeats_condition),
    "nested-modulo": _on_tiles(has("mod", where=lambda node: node.args[0].find("col"))),
    "uneven-parallel-loop": either(_on_tiles(_uneven_threads), steps(_copies_an_uneven_part)),
    "atomic-widened-over-one-element": _atomic_adds(lambda node: node.args[0].axes != node.value),
    "atomic-widened-over-pairs": _atomic_adds(lambda node: node.args[0].find("floordiv")),
    "atomic-add-operand-reinterpreted": _CONVERTING_ATOMIC,
    "atomic-widening-operand": _CONVERTING_ATOMIC,
    "vector-atomic-on-halves": _atomic_adds(lambda node: node.args[1].dtype in _HALVES),
    "bulk-store-misaligned": _uneven_shared_store,
    "tensor-store-misaligned": _uneven_shared_store,
    "bulk-store-drops-tail": _uneven_shared_store,
    "tensor-load-misaligned": _uneven_shared_load,
    "bulk-load-hangs": _uneven_shared_load,
    "no-barrier-at-the-top-of-while": _SHARED_IN_WHILE,
    "bulk-copy-phase-in-while": has("while", where=_shared_loads),
    "no-barrier-under-a-loaded-guard": has("if", where=_uses_shared),
    "merge-in-while": both(_merging, _SHARED_IN_WHILE),
    "merge-in-any-loop": _MERGED_IN_LOOP,
    "merge-ends-life-in-loop": _MERGED_IN_LOOP,
    "carried-offset": _pipelines(_carries_offset),
    "loaded-index-in-later-stage": _pipelines(_carries_offset),
    "next-trips-flag": _pipelines(_loads_under_a_flag),
    "refill-before-read": _STAGED_VARIABLE,
    "staged-buffer-read-after-loop": _STAGED_VARIABLE,
    "staged-buffer-stale-after-loop": _STAGED_VARIABLE,
    "staged-buffer-too-small": _STAGED_VARIABLE,
    "producer-repeats-effects": both(_SPECIALISED, has("atomic")),
    "short-stage-misaligned": _specialised(_short_stage),
    "pipeline-inside-while": _pipeline_inside("while"),
    "while-in-pipeline": _specialised(_pipelines(lambda n: n.find("while") and _shared_loads(n))),
    "pipeline-inside-for": _pipeline_inside("for"),
    "pipeline-inside-if": _pipeline_inside("if"),
    "phase-in-second-wave-hangs": _pipeline_inside("for"),
    "sibling-pipelines": both(_LOADING_PIPELINE, _SIBLINGS),
    "single-tile-hangs": _SPECIALISED,
    "single-trip-hangs": _SPECIALISED,
    "wait-count-not-constant": _pipelines(_loads_for_counted_trips),
    "epilogue-waits-too-little": _LOADING_PIPELINE,
    "tma-without-barrier": lambda program: _LOADING_PIPELINE(program) and not _SPECIALISED(program),
    "float32-product": lambda program: any(
        program.buffer(node.args[2].name).dtype == "float32" for node in program.body.find("dot")
    ),
    "butterfly-drops-threads": _UNEVEN_REDUCTION,
    "butterfly-drops-a-warp": _UNEVEN_REDUCTION,
    "butterfly-stride": _UNEVEN_REDUCTION,
    "packed-reduction-mixes-columns": reduces(_ALL_REDUCTIONS, _HALVES),
    "packed-reduction-skips": reduces(_ALL_REDUCTIONS, _HALVES),
    "identity-of-64-bits": reduces(("max", "min", "and"), ("int64", "uint64")),
    "identity-of-unsigned": reduces(("min", "and"), UNSIGNED),
    "unsigned-absolute": reduces(("abssum", "absmax"), UNSIGNED),
    "integer-absmax-loses-sign": reduces(["absmax"], SIGNED),
    "atomic-repeated-by-modulo": has("fetch", where=lambda node: "floor" in node.form),
    "converting-atomic-misses-memory": _CONVERTING_ATOMIC,
    "constant-init-runs-once": has(
        *LOOPS, where=lambda loop: any(map(_constant_init, loop.find("assign")))
    ),
    "copy-ignores-safe-value": has("copy", where=lambda node: node.value),
    "guarded-load-folds-to-zero": has("where", "if", where=_tests_a_top_bit),
    "negated-comparison-ignores-nan": has("not", where=_orders_a_nan),
    "zeroth-power": has("power", where=lambda node: node.args[1].value == 0),
    "warp-reduction-truncates": has(
        "lanes",
        where=lambda node: (
            node.args[0].dtype in ("int64", "uint64")
            and node.form.split()[0] not in SHUFFLES + VOTES
        ),
    ),
    "gemm-24-columns-error": _splits_16_columns,
    "gemm-registers-not-cleared": has("dot", where=lambda node: "right clear" in node.form),
    "fill-uneven-region": _is_uneven_fill,
    "fill-fragment-rows": _FRAGMENT_FILL,
    "fill-fragment-rows-error": _FRAGMENT_FILL,
    "fill-fragment-columns-error": steps(
        lambda step, _: step.words == ("fill", "fragment") and step.start and step.dim
    ),
    "fill-overtakes-copy": steps(
        lambda step, _: step.kind == "fill" and "fragment" not in step.words
    ),
    "transpose-reverses-axes": steps(lambda step, _: step.kind == "transpose" and step.shape[2:]),
    "wider-view-of-swizzle": steps(lambda step, _: step.words == ("widen", "swizzled")),
    "shared-slice-uneven": either(_UNEVEN_PART, _UNEVEN_REDUCTION),
    "scan-uneven-threads": both(
        either(has("scan"), steps(lambda step, _: step.kind == "scan")),
        lambda program: not _is_power_of_two(program.threads),
    ),
    "scan-ignores-pitch": steps(lambda step, _: step.kind == "scan" and "part" in step.words),
    "scan-down-a-tall-tile": _SCAN_DOWN,
    "scan-down-a-wide-tile": _SCAN_DOWN,
}
TILELANG = {f"tilelang-{name}": trigger for name, trigger in _TILELANG.items()}
