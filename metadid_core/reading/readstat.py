"""pyreadstat, run in a process of its own: a damaged file can crash it, and would take the server along."""

import io
import pickle
import subprocess
import sys
from typing import Any

_SECONDS = 120


def read(reader: str, content: bytes, **options: object) -> tuple[dict[str, list[Any]], Any]:
    """The columns and the metadata from the function of this name. Raises SubprocessError if it fails."""
    request = pickle.dumps((reader, content, options))
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, input=request, capture_output=True, timeout=_SECONDS, check=True)
    return pickle.loads(done.stdout)


def _serve() -> None:
    """Run the pyreadstat call that is pickled on standard input, and pickle its result to standard output."""
    import pyreadstat

    reader, content, options = pickle.load(sys.stdin.buffer)
    found = getattr(pyreadstat, reader)(io.BytesIO(content), output_format="dict", **options)
    pickle.dump(found, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
