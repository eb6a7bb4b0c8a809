"""Stand-ins for Windows' curl and certutil, which Wine lacks. Each answers only the call that the launcher makes."""

import hashlib
import sys
from pathlib import Path
from urllib.request import urlopen

if sys.argv[1] == "-hashfile":
    file, algorithm = sys.argv[2:]
    print(f"{algorithm} hash of {file}:")
    print(hashlib.new(algorithm.lower(), Path(file).read_bytes()).hexdigest())
    print("CertUtil: -hashfile command completed successfully.")
else:
    try:
        with urlopen(sys.argv[-1]) as reply:
            Path(sys.argv[sys.argv.index("--output") + 1]).write_bytes(reply.read())
    except OSError as error:
        sys.exit(f"curl: {error}")
