import pytest


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("gate absent.jsonl absent.jsonl", "cannot read absent.jsonl"),
        ("gate test_a.py test_a.py", "not JSON"),
        ("gate . .", "Is a directory"),
        ("report . --output out", "holds no .jsonl"),
        ("run cutlass", "not an env name"),
        ("run cutlass-dsl-new", "not a version"),
        ("run cutlass-dsl-4.7-cu14", "unknown factor 'cu14'"),
        ("run cutlass-dsl-4.7 --arch hopper", "not a GPU architecture"),
        ("run cutlass-dsl-4.7 --results test_a.py", "cannot write the record"),
        ("run cutlass-dsl-4.7 -- absent", "no such test file"),
        ("run cutlass-dsl-4.7 -- test_a.py suites/schedulers", "separate commands"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(project, args, message):
    project.write(test_a="def test_a(): pass\n")
    done = project.run("kernelgate", *args.split())
    assert done.returncode == 2
    (line,) = done.stdout.splitlines()
    assert message in line


def test_gate_and_report_need_no_heavy_import(project):
    project.write(
        probe="""
        import sys, kernelgate.cli, kernelgate.gate.text, kernelgate.report
        print(sorted({"torch", "cutlass", "pytest"} & set(sys.modules)))
        """
    )
    assert project.run("probe").stdout == "[]\n"
