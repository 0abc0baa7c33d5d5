"""An env compiles a module of the machine once, even where no bytecode may be written."""

import os
import subprocess
import sys

from kernelgate.envs.base_python import BasePython
from kernelgate.envs.layout import Env

COMPILES = """
import sys
sys.addaudithook(lambda event, args: event == "compile" and print("compiled", args[1]))
import slow, own
print(slow.VALUE, slow.where.__code__.co_filename)
"""


def test_a_module_is_compiled_again_only_when_it_changes(tmp_path):
    (machine := tmp_path / "site").mkdir()
    (machine / "slow.py").touch()
    (tmp_path / "own.py").touch()
    (env := Env(tmp_path / "env")).create(
        BasePython(sys.executable, "", "", False, (str(machine),)), ()
    )

    def run(value):
        (machine / "slow.py").write_text(f"VALUE = {value}\ndef where(): pass")
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONPATH": ""}
        command = [env.python, "-c", COMPILES]
        return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True).splitlines()

    slow, own = env.mirrors / "0/slow.py", f"compiled {tmp_path / 'own.py'}"
    assert run(1) == [f"compiled {slow}", own, f"1 {slow}"]
    assert run(1) == [own, f"1 {slow}"]
    assert run(2) == [f"compiled {slow}", own, f"2 {slow}"]
    assert [each.name for each in machine.iterdir()] == ["slow.py"]
