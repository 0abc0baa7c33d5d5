"""Makes the bytecode that pytest caches name the files of the env that loads it.

Envs see kernelgate's suites and the machine's packages through links, and so share their
`__pycache__` folders. Python corrects the file name in cached code as it loads it. Before 9.2
pytest does not, so tracebacks, and toolchains that read a kernel's source, were sent to the env
that came first.
"""

from pathlib import Path
from types import CodeType
from typing import Any

from _pytest.assertion import rewrite


def correct_file_names() -> None:
    read = rewrite._read_pyc

    def read_pyc(source: Path, *args: Any, **options: Any) -> CodeType | None:
        code = read(source, *args, **options)
        return _moved(code, str(source)) if code and code.co_filename != str(source) else code

    rewrite._read_pyc = read_pyc


def _moved(code: CodeType, file: str) -> CodeType:
    inner = (_moved(each, file) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(inner))
