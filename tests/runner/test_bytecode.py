"""Bytecode that one env has cached names the files of the env that loads it."""

from _pytest.assertion import rewrite

from kernelgate.runner.isolation.child.bytecode import correct_file_names


def test_cached_code_takes_the_name_of_the_file_that_was_asked_for(monkeypatch, tmp_path):
    cached = compile("def outer():\n    return lambda: 0", "another-env/test_a.py", "exec")
    monkeypatch.setattr(rewrite, "_read_pyc", lambda *_: cached)  # As pytest does before 9.2.
    correct_file_names()
    names = {}
    exec(rewrite._read_pyc(tmp_path / "test_a.py", tmp_path / "a.pyc"), names)
    assert names["outer"]().__code__.co_filename == str(tmp_path / "test_a.py")
