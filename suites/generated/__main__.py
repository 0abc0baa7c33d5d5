"""Where `kernelgate fuzz` enters an env. The one argument has the keywords of `main`, as JSON."""

import json
import sys
import traceback

from kernelgate.fuzz.main import UNKNOWN, main
from kernelgate.suites.generated.languages import LANGUAGES
from kernelgate.suites.generated.worker import work

if __name__ == "__main__":
    try:
        sys.exit(main(LANGUAGES, work, **json.loads(sys.argv[1])))
    except Exception:  # Python would exit with 1, which means that a program has failed.
        traceback.print_exc()
        sys.exit(UNKNOWN)
