"""The outputs check on CPU tensors, with Python functions for kernels, and the gate's reading."""

import enum
import itertools
from dataclasses import replace

import pytest
import torch

from kernelgate.case import hooks
from kernelgate.checks.outputs import sketching
from kernelgate.checks.outputs.recorder import Recorder
from kernelgate.checks.plain import launches
from kernelgate.gate import Verdict, compare
from kernelgate.gate.formats.text import describe
from kernelgate.records import Case, Identity, Record, Run, schema
from kernelgate.records.agreement import Agreement, judge
from kernelgate.records.model import KernelFacts, Usage
from kernelgate.records.outcomes import Outcome
from kernelgate.runner.isolation.masking import Masker


def kernel(name="scale", **facts):
    code = (KernelFacts(name, **facts),)
    return hooks.Kernel("triton", code, "0", operands=lambda *args: args)


def record_launches(test, repeat=True):
    recorder = Recorder(repeat=repeat, hold_configurations=True)

    class Plugin:
        @hooks.hookimpl(wrapper=True)
        def kernel_launch(self, launch):
            if launches.is_examined(launch):
                return (yield from recorder.launch(launch))
            return (yield)

        @hooks.hookimpl
        def tuned_call(self, arguments, trials):
            recorder.try_configurations(arguments, trials)

    launches.begin_case()
    hooks.PLUGINS.register(plugin := Plugin())
    try:
        torch.manual_seed(0)
        test()
    finally:
        hooks.PLUGINS.unregister(plugin)
    return recorder


def observe(function, dtype=torch.float32, out=None, size=50_000, repeat=True, **facts):
    def test():
        x, y = torch.randn(size).to(dtype), torch.zeros(size, dtype=out or dtype)
        hooks.launch(kernel(**facts), lambda x, y: y.copy_(function(x.double())), x, y)

    (observed,) = record_launches(test, repeat).outputs.launches
    return observed


def but(index, value):
    def changed(x):
        x[index] = value
        return x

    return changed


def noisy(share):
    return lambda x: x * (1 + share * x.mul(1e4).sin())


def at_random(share):
    calls = itertools.count(1)
    return lambda x: x * (1 + share * x.mul(1e4 * next(calls)).sin())


def same(x):
    return x


BF16, BYTES, INDICES = {"dtype": torch.bfloat16}, {"out": torch.int8}, {"out": torch.int32}


@pytest.mark.parametrize(
    ("old", "new", "options", "wanted"),
    [
        (same, same, {}, Agreement.IDENTICAL),
        (same, noisy(1e-5), {}, Agreement.ROUNDING),
        (same, noisy(1e-3), {}, Agreement.DIFFERENT),
        (same, noisy(1e-3), {"mma": 1}, Agreement.ROUNDING),
        (same, noisy(1e-3), {"repeat": False}, Agreement.UNCONFIRMED),
        (same, noisy(1e-2), BF16, Agreement.ROUNDING),
        (same, noisy(0.2), BF16, Agreement.DIFFERENT),
        (but(-1, 2), but(-1, 2.02), BF16, Agreement.ROUNDING),
        (but(-1, 2), but(-1, -2), BF16, Agreement.DIFFERENT),
        (same, but(slice(-50, None), 0), BF16 | {"size": 3_000_000}, Agreement.DIFFERENT),
        (same, but(7, torch.nan), {}, Agreement.DIFFERENT),
        (but(7, torch.inf), but(7, -torch.inf), {}, Agreement.DIFFERENT),
        (but(7, torch.nan), lambda x: but(7, torch.nan)(noisy(1e-6)(x)), {}, Agreement.ROUNDING),
        (same, lambda x: x.flip(0), {}, Agreement.REORDERED),
        (same, lambda x: noisy(1e-6)(x).flip(0), {"atomics": 1}, Agreement.REORDERED),
        (same, lambda x: noisy(1e-6)(x).flip(0), {}, Agreement.DIFFERENT),
        (same, at_random(1e-2), {}, Agreement.UNCLEAR),
        (at_random(1e-7), lambda x: 2 * x, {"atomics": 1}, Agreement.DIFFERENT),
        (lambda x: 1e-8 * x, lambda x: 1e-8 * x.cos(), {}, Agreement.ROUNDING),
        (same, torch.zeros_like, {}, Agreement.DIFFERENT),
        (lambda x: 20 * x, lambda x: 20.0001 * x, BYTES, Agreement.ROUNDING),
        (lambda x: 20 * x, lambda x: 25 * x, BYTES, Agreement.DIFFERENT),
        (same, but(3, 77), INDICES, Agreement.DIFFERENT),
    ],
)
def test_two_launches_are_judged_by_their_types(old, new, options, wanted):
    before, after = observe(old, **options), observe(new, **options)
    assert before.inputs == after.inputs
    assert judge(before, after).agreement is wanted


def test_a_sketch_measures_the_distance_and_is_small():
    judgement = judge(observe(same), observed := observe(lambda x: 1.01 * x))
    assert 0.004 < float(judgement.text.split("by ")[1].split()[0]) < 0.02
    assert len(str(schema.dump(observed))) < 450


def test_a_digest_sees_every_byte_and_its_place():
    data = torch.arange(251, dtype=torch.uint8)
    variants = [data, data.flip(0), *(data.index_fill(0, torch.tensor(i), 255) for i in range(251))]
    assert len({int(sketching.digest(each)) for each in variants}) == len(variants)


def test_the_test_sees_one_launch():
    total, calls = torch.ones(5), []

    def accumulate(total):
        calls.append(total.add_(1).clone())
        return torch.full((3,), len(calls))

    def test():
        assert hooks.launch(kernel(), accumulate, total).tolist() == [1, 1, 1]

    (observed,) = record_launches(test).outputs.launches
    assert total.tolist() == calls[0].tolist() == calls[1].tolist() == [2] * 5
    assert [(each.name, bool(each.again)) for each in observed.outputs] == [
        ("tensor 1", False),
        ("result 1", True),
    ]


def test_an_error_of_the_repeat_says_so():
    calls = itertools.count()

    def fails_again(x):
        if next(calls):
            raise RuntimeError("planted")
        return x

    with pytest.raises(RuntimeError, match="planted\nThis was seen in kernelgate's repeat"):
        observe(fails_again)


def test_a_launch_that_may_follow_pointers_is_not_repeated():
    far, near = torch.zeros(2**20), torch.zeros(2**20)
    table = torch.tensor([far.data_ptr()])
    recorder = record_launches(lambda: hooks.launch(kernel(), lambda *_: far.add_(1), table, near))
    assert far[0] == 1
    assert not recorder.outputs.launches[0].repeated


def test_only_the_start_of_a_loop_is_examined():
    x, own = torch.zeros(4), kernel()
    found = record_launches(lambda: [hooks.launch(own, torch.Tensor.add_, x, 1) for _ in range(20)])
    assert (len(found.outputs.launches), found.outputs.passed_over, x[0]) == (8, 12, 20)


def tuned(configurations):
    def test():
        x, y = torch.randn(4096), torch.zeros(4096)

        def run(function):
            return lambda: hooks.launch(kernel(), function, x, y)

        hooks.offer(None, [x, y], [(name, run(each)) for name, each in configurations.items()])
        assert not y.any()

    return record_launches(test)


def partial_sums(block):
    return lambda x, y: y[: len(x) // block].copy_(x.view(-1, block).sum(1))


def test_configurations_are_held_against_each_other():
    good = {"a": lambda x, y: y.add_(x), "b": lambda x, y: y.add_(x)}
    assert tuned(good).outputs.launches[0].configurations == ("a", "b")
    assert not tuned(good).disagreement
    assert not tuned({"a": partial_sums(16), "b": partial_sums(64)}).disagreement
    assert "first: a\nother: c" in tuned(good | {"c": lambda x, y: y.add_(x + 1)}).disagreement
    assert tuned(good | {"c": lambda x, y: y[:-1].add_(x[:-1])}).disagreement


@pytest.mark.parametrize("skips_tail", [False, True])
def test_a_librarys_own_tuner_is_followed(tmp_path, skips_tail):
    """The wrong configuration would find the right answer in its output already."""
    source = (
        "def tune(kernels, launch):\n for config in kernels:\n  for _ in range(5): launch(config)"
    )
    exec(compile(source, "autotuner.py", "exec"), library := {"__name__": "library"})
    x, y, kernels = torch.randn(100), torch.zeros(100), {100: kernel(), 90: kernel()}

    def launch(size):
        end = size if skips_tail else 100
        hooks.launch(kernels[size], lambda x, y: y[:end].copy_(x[:end]), x, y)

    recorder = record_launches(lambda: library["tune"](kernels, launch))
    assert bool(recorder.disagreement) is skips_tail
    assert torch.equal(x, y)


def gate(old, new, outcome=Outcome.PASSED, damage=lambda case: case):
    def side(test, version):
        extra = {"outputs": schema.dump(record_launches(test).outputs)}
        usage = {"triton": Usage(("0",), launched=True)}
        case = damage(Case("t.py::t", outcome, "sm_90a", toolchains=usage, extra=extra))
        run = Run(version, toolchain=Identity("triton", version), arch="sm_90a", target="sm_90a")
        return Record(run, {case.id: case})

    comparison = compare(side(old, "1"), side(new, "2"))
    return comparison.verdict, describe(comparison, ())


def chain(*functions):
    def test():
        x = torch.randn(1000)
        for number, function in enumerate(functions):
            x = hooks.launch(kernel(f"step{number}"), function, x)

    return test


def test_the_gate_names_the_first_kernel_that_diverges():
    verdict, text = gate(
        chain(torch.sin, torch.cos, torch.exp), chain(torch.sin, torch.tan, torch.abs)
    )
    assert verdict is Verdict.HOLD
    assert "step1: On equal inputs, result 1 (1,000 float32 elements) differs in many" in text
    assert "step2" not in text


def test_a_chaotic_chain_is_no_alarm():
    def chaos(x):
        return (1e6 * x).sin()

    verdict, text = gate(chain(torch.clone, chaos), chain(noisy(1e-6), chaos))
    assert verdict is Verdict.UPGRADE
    assert "outputs of 1 case: equal within rounding" in text
    assert "some launches had other inputs" in text


def test_kernels_of_one_name_may_come_in_any_order_and_number():
    def variants(*functions):
        return lambda: [hooks.launch(kernel(), each, torch.ones(9)) for each in functions]

    old = variants(torch.sin, torch.cos)
    assert gate(old, variants(torch.cos, torch.sin))[0] is Verdict.UPGRADE
    assert gate(old, variants(torch.cos, torch.exp, torch.sin))[0] is Verdict.UPGRADE
    assert gate(old, variants(torch.cos, torch.exp))[0] is Verdict.HOLD
    assert gate(variants(torch.sin, torch.sin), variants(torch.sin, torch.exp))[0] is Verdict.HOLD


def test_a_test_that_fails_on_both_sides_hides_no_difference():
    assert gate(chain(torch.sin), chain(torch.cos), Outcome.WRONG)[0] is Verdict.HOLD


def test_masking_leaves_sketches_whole_and_a_damaged_one_is_no_upgrade(tmp_path):
    test = chain(*[torch.sin] * 30)
    verdict, text = gate(test, test, damage=Masker(tmp_path).case)
    assert (verdict, "bit-identical" in text) == (Verdict.UPGRADE, True)
    damaged = {"outputs": {"launches": [{}]}}
    assert gate(test, test, damage=lambda case: replace(case, extra=damaged))[0] is Verdict.UNKNOWN


def test_odd_arguments_are_read_or_counted():
    cycle, order = [], enum.IntEnum("Order", "rows")
    cycle.append(cycle)

    def test():
        for extra in (order.rows, {"a": [2.5, None]}, cycle, object()):
            hooks.launch(kernel(), lambda x, _: x + 1, torch.ones(3), extra)

    found = record_launches(test).outputs
    assert (len(found.launches), found.unread) == (2, 2)
