"""One run of the compiled Stan program: data in, arrays of draws out."""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metadid_core.engines import toolchain


class SamplerError(RuntimeError):
    """Stan did not finish. The message is a plain sentence for the user; Stan's own report is the cause."""


@dataclass(frozen=True)
class Run:
    """NUTS's settings, under cmdstanpy's names."""

    chains: int
    iter_warmup: int
    iter_sampling: int
    seed: int
    adapt_delta: float
    max_treedepth: int = 10
    metric: str = "dense_e"
    # The program's coordinates are nearly standard normal, so a long wait for the first metric is wasted.
    adapt_init_phase: int = 15
    adapt_metric_window: int = 20
    inits: float = 2.0  # chains start within this distance of zero, on the unconstrained scale


def sample(data: Mapping[str, Any], run: Run) -> dict[str, NDArray[np.float64]]:
    """Every Stan variable and sampler column (`lp__`, `divergent__`, ...), with shape (chain, draw, ...).

    Stan writes nothing for a variable of length zero, so it is left out.
    """
    import cmdstanpy  # slow to import, and a server that only queues fits never needs it

    program = toolchain.executable()
    # Divergences and the like are judged from the draws, so cmdstanpy's warnings would only be noise.
    cmdstanpy.disable_logging()
    try:
        with tempfile.TemporaryDirectory(prefix="metadid-") as folder:
            try:
                fit = cmdstanpy.CmdStanModel(exe_file=program).sample(
                    data, **asdict(run), output_dir=folder, sig_figs=12, show_progress=False
                )
                table = fit.draws().swapaxes(0, 1)  # (chain, draw, column)
            except (RuntimeError, ValueError):
                # Stan does not report a failed write, so see whether the disk takes more while its files are there.
                Path(folder, "probe").write_bytes(bytes(2**20))
                raise
    except (RuntimeError, ValueError, OSError) as error:
        raise SamplerError(explain(error)) from error
    variables = fit.metadata.method_vars | fit.metadata.stan_vars
    return {name: np.array(variable.extract_reshape(table)) for name, variable in variables.items()}


def explain(error: Exception) -> str:
    """Why a run failed, as a sentence for the user."""
    if isinstance(error, OSError):
        return "Stan could not write its draws. Make room on the disk that holds the temporary folder."
    if "Initialization" in str(error):
        return "Stan found no starting point at which these data are possible under the priors."
    return "Stan was stopped before it finished."
