"""A dashboard with a stand-in for Stan, whose worker dies on its first job."""

import os
from pathlib import Path
from types import SimpleNamespace

from metadid_core import cli
from metadid_core.engines import live, stan, toolchain


def die_once(model):
    if not (grave := Path(os.environ["GRAVE"])).exists():
        grave.touch()
        os._exit(1)
    return live.sample_posterior(model)


def main():
    toolchain.status = lambda: SimpleNamespace(state="ready")
    toolchain.prepare_in_background = lambda: None
    stan.sample_posterior = die_once
    cli.main()
