"""The Stan engine: runs NUTS on stan/metadid.stan, checks convergence, and retries with smaller steps."""

import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from metadid_core.engines import live, toolchain
from metadid_core.engines.conditional import LeastSquares, evaluate
from metadid_core.engines.posterior import (
    POOLED,
    Diagnostics,
    FitError,
    Posterior,
    completed,
    conditional_normals,
)
from metadid_core.engines.proposals import Proposal
from metadid_core.engines.worker import Worker, WorkerLost
from metadid_core.model import (
    BETA,
    ENDS,
    GAP,
    Draws,
    Floats,
    Indices,
    Model,
    distributions,
    interval_error,
    likelihood,
    priors,
    random_effects,
)

# The polynomials use only the first few shape parameters, on which the coefficients' standard errors mostly
# depend.
DEGREE, MAX_SHAPES = 3, 5
_STEP = 1e-5
MAX_RHAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
# How far an end of the pooled interval may lie from the live engine's, as a share of its width.
MAX_INTERVAL_GAP = 0.15
# For each attempt, adapt_delta, the multiple of the requested iterations that is run, and the metric. The program's
# coordinates are nearly standard normal, so a metric that is estimated in a short warm-up would usually be worse.
ATTEMPTS = ((0.8, 1, "unit_e"), (0.95, 2, "dense_e"), (0.995, 6, "dense_e"))
# The points from which the posterior's mean and covariance are estimated, to make those coordinates
PILOT_POINTS = 2048
# If the Monte Carlo error of the interval's ends exceeds this share of its width, the live engine is tried
# too.
MAX_INTERVAL_ERROR = 0.004
BATCHES = 64


def control_variate_basis(squares: LeastSquares, points: Floats) -> Floats:
    """Return an orthonormal basis, (N, C), of C control variates evaluated at `points`, (D, N)."""
    count = min(len(squares.model.hyperparameters), MAX_SHAPES)
    moves = _STEP * np.eye(len(points))[:count, :, None]
    density = evaluate(squares, points)[1]
    gradient = np.array([evaluate(squares, points + move)[1] - density for move in moves]) / _STEP
    u = points[:count] - points[:count].mean(axis=1, keepdims=True)
    powers, unit = u ** np.arange(DEGREE + 1)[:, None, None], np.eye(count, dtype=int)

    def monomial(exponents: Indices) -> Floats:
        """Evaluate the monomial with these exponents at each centred point, treating negative exponents as 0."""
        return powers[np.maximum(exponents, 0), np.arange(count)].prod(axis=0)

    def control(p: Indices) -> Floats:
        """Return Δψ + ∇ψ · ∇log p at each point, where ψ is the monomial with exponents `p`."""
        slopes = np.array([monomial(p - step) for step in unit])
        curvatures = np.array([monomial(p - 2 * step) for step in unit])
        return p @ (slopes * gradient) + (p * (p - 1)) @ curvatures

    exponents = np.array(list(product(range(DEGREE + 1), repeat=count)))
    columns = [control(p) for p in exponents if 0 < p.sum() <= DEGREE]
    return np.linalg.qr(np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0)).Q


def control_variate_weights(basis: Floats) -> Floats:
    """Return weights, (N,), under which the columns of `basis` have mean zero, with negative weights set to 0."""
    weights = np.maximum(1 - basis @ basis.sum(axis=0), 0)
    return weights / weights.sum()


def sample_posterior(model: Model) -> Posterior:
    """Fit the model with Stan, retrying with smaller steps and longer chains. Raises `FitError` if none
    converges.
    """
    settings, data, squares = model.settings, stan_data(model), LeastSquares(model)
    live_posterior = cache(partial(_live_posterior, model))
    multimodal = len(live.posterior_modes(squares)) > 1
    for attempt, (adapt_delta, multiple, metric) in enumerate(ATTEMPTS, start=1):
        run = NutsSettings(
            chains=settings.chains,
            iter_warmup=multiple * settings.iter_warmup,
            iter_sampling=multiple * settings.iter_sampling,
            seed=settings.seed,
            adapt_delta=adapt_delta,
            metric=metric,
        )
        output = sample(data, run)
        chains = named_draws(model, output)
        diagnostics = diagnose(chains, int(output["divergent__"].sum()), attempt)
        faults = _failed_checks(diagnostics, run.chains * run.iter_sampling)
        # Chains seldom cross between separate peaks, and R-hat cannot see one that they all neglect.
        if multimodal and (other := live_posterior()) and _interval_gap(chains, other) > MAX_INTERVAL_GAP:
            faults.append("a peak was neglected")
        if not faults:
            posterior = _summarised(squares, chains, np.concatenate(output["point"]).T, diagnostics)
            if posterior.interval_error > MAX_INTERVAL_ERROR and (other := live_posterior()):
                return _more_precise(posterior, other)
            return posterior
    advice = (
        "The studies conflict, which gives the posterior separate peaks. The live engine can weigh those."
        if multimodal
        else "Try more iterations, a simpler model or narrower priors."
    )
    raise FitError(f"Stan did not converge ({', '.join(faults)}). {advice}")


def sample_in_worker(model: Model) -> Posterior:
    """Run `sample_posterior` in a child process, which ends the chains and removes their files if we are
    killed.
    """
    toolchain.executable()  # here, so that `toolchain.status` can report a first installation
    try:
        with Worker(low_priority=False) as worker:
            return worker.run(sample_posterior, model)
    except (WorkerLost, OSError) as error:
        raise FitError(_failure_message(error)) from error


def _summarised(squares: LeastSquares, chains: Draws, raw: Floats, diagnostics: Diagnostics) -> Posterior:
    """Build the posterior from converged chains, weighting the draws by control variates."""
    points = {name: values.ravel() for name, values in chains.items()}
    basis = control_variate_basis(squares, raw)
    weights = control_variate_weights(basis)
    pooled = conditional_normals(squares, points, {POOLED: 1}, weights)
    influence = pooled.influence()
    batches = np.arange(len(weights)) * BATCHES // len(weights)
    error = interval_error(influence - influence @ basis @ basis.T, batches)
    return Posterior("stan", completed(squares.model, points), diagnostics, points, pooled, error)


def _more_precise(own: Posterior, other: Posterior) -> Posterior:
    """Return Stan's posterior `own`, with the live engine's mixture if that agrees and has the smaller error."""
    confirmed = _interval_gap(own.draws, other) <= MAX_INTERVAL_GAP + 3 * own.interval_error
    if not confirmed or other.interval_error > own.interval_error:
        return own
    return replace(other, engine="stan", draws=own.draws, diagnostics=replace(own.diagnostics, refined=True))


def _live_posterior(model: Model) -> Posterior | None:
    """Return the live engine's posterior, or None if it does not converge."""
    try:
        return live.sample_posterior(model)
    except FitError:
        return None


def _interval_gap(draws: Draws, other: Posterior) -> float:
    """Return the larger distance between the ends of two pooled 95% intervals, as a share of `other`'s width."""
    expected = other.pooled.merged.quantiles(ENDS)
    return float(np.abs(np.quantile(draws[POOLED], ENDS) - expected).max() / np.ptp(expected))


def diagnose(chains: Draws, divergences: int, attempt: int) -> Diagnostics:
    """Compute the rank-normalised split R-hat and bulk effective size of parameters given as (chain, draw)."""
    from arviz_stats.base import array_stats  # slow to import, and a live fit never needs it

    values = np.array(list(chains.values()))
    count = values.shape[1]
    if count == 1:  # R-hat needs two chains, so compare halves
        values = values[:, 0, : values.shape[2] // 2 * 2].reshape(len(values), 2, -1)
    rhat = dict(zip(chains, np.nan_to_num(array_stats.rhat(values), nan=np.inf).tolist(), strict=True))
    ess = dict(zip(chains, np.nan_to_num(array_stats.ess(values)).tolist(), strict=True))
    return Diagnostics(
        ess[POOLED],
        attempt,
        chains=count,
        rhat=max(rhat.values()),
        divergences=divergences,
        rhat_by_parameter=rhat,
        ess_by_parameter=ess,
    )


def _failed_checks(diagnostics: Diagnostics, draws: int) -> list[str]:
    """Describe each convergence check that failed. An empty list means that the chains converged."""
    rhat, ess = max(diagnostics.rhat_by_parameter.values()), min(diagnostics.ess_by_parameter.values())
    divergences = diagnostics.divergences or 0
    checks = {
        f"R-hat {rhat:.3f}": rhat <= MAX_RHAT,
        f"effective sample size {ess:.0f}": ess >= MIN_ESS,
        f"{divergences} divergences": divergences <= MAX_DIVERGENT_SHARE * draws,
    }
    return [fault for fault, passed in checks.items() if not passed]


@dataclass(frozen=True)
class NutsSettings:
    """The settings of one run of NUTS, under cmdstanpy's names."""

    chains: int
    iter_warmup: int
    iter_sampling: int
    seed: int
    adapt_delta: float
    max_treedepth: int = 10
    metric: str = "dense_e"
    inits: float = 2.0  # chains start within this distance of zero, on the unconstrained scale


def sample(data: Mapping[str, Any], run: NutsSettings) -> dict[str, NDArray[np.float64]]:
    """Run the Stan program once, and return every variable and sampler column as (chain, draw, ...).

    Variables of length zero are left out. Raises `FitError` if Stan does not finish, with Stan's report as the
    cause.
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
        raise FitError(_failure_message(error)) from error
    variables = fit.metadata.method_vars | fit.metadata.stan_vars
    return {name: np.array(variable.extract_reshape(table)) for name, variable in variables.items()}


def _failure_message(error: Exception) -> str:
    """Explain to the user, in one sentence, why a run of Stan failed."""
    if isinstance(error, OSError):
        return "Stan could not write its draws. Make room on the disk that holds the temporary folder."
    if "Initialization" in str(error):
        return "Stan found no starting point at which these data are possible under the priors."
    return "Stan was stopped before it finished."


def stan_data(model: Model) -> dict[str, Any]:
    """Return the data block of stan/metadid.stan for this model."""
    regression, batches = model.regression, sorted(model.blocks.batches, key=lambda batch: not batch.is_ratio)
    values = [
        random_effects.SPREADS.index(name)
        for name in model.random_effects.spreads
        if name in random_effects.SPREADS
    ]

    def flattened(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Concatenate the batches' (contrasts, blocks, ...) arrays, so that each block's contrasts are adjacent."""
        return np.concatenate(
            [x.swapaxes(0, 1).reshape(x.shape[0] * x.shape[1], *x.shape[2:]) for x in arrays]
        )

    rows, squares = flattened(batch.rows for batch in batches), LeastSquares(model)
    divided = np.concatenate([np.tile(batch.divided, len(batch.blocks)) for batch in batches])
    return {
        "K": len(model.grouping.members),
        "N": len(rows),
        "P": len(model.coefficients),
        "L": len(values),
        "sizes": [len(batch.y) for batch in batches for _ in batch.blocks],
        "y": flattened(batch.y for batch in batches),
        "X": flattened(batch.X for batch in batches),
        "Z": flattened(batch.Z for batch in batches)[:, values],
        "S": flattened(batch.S for batch in batches),
        "overdispersed": int(model.blocks.overdispersed),
        "DD": flattened(0 * batch.S if batch.DD is None else batch.DD for batch in batches),
        "trend_of": model.grouping.trend[rows],
        "start_of": model.grouping.start[rows],
        "H": sum(name in model.hyperparameters for name in random_effects.SHARES),
        "has_trend": int(BETA in values),
        "start_share": random_effects.START_SHARE,
        "divided": divided.astype(int),
        "divisor_X": flattened(batch.divisor_X for batch in batches),
        "divisor_signs": flattened(batch.divisor_signs for batch in batches),
        "with_ratios": sum(len(batch.blocks) for batch in batches if batch.is_ratio),
        "same_trend": flattened(
            batch.same_trend[..., 0] if batch.is_ratio else 0 * batch.y for batch in batches
        ),
        "Q": len(regression.multipliers),
        "effect_columns": len(regression.coefficients),
        "membership": regression.membership[rows],
        "gap": [*model.coefficients].index(GAP) + 1 if GAP in model.coefficients else 0,
        "robust": int("nu" in model.hyperparameters),
        "correlated": int("effect_trend_correlation" in model.hyperparameters),
        "J": len(likelihood.MIXING_STEPS),
        "mixing_steps": likelihood.MIXING_STEPS,
        **_prior_data(model),
        **_standardising_data(squares),
        "spread_typical": [spread.typical for spread in model.random_effects.spreads.values()],
        "trend_loading": list(model.blocks.trend_loading),
        "guide_divisors": np.where(divided, squares.divisors[rows], 1),
        "repeats": list(model.grouping.repeats),
        "guide_table": flattened(squares.tables[batch].transpose(1, 2, 0) for batch in batches),
        "guide_moments": squares.prior,
        "guide_count": squares.jacobian.ratios,
        "guide_divisor": squares.jacobian.divisor,
        "guide_terms": squares.jacobian.terms,
    }


def _standardising_data(squares: LeastSquares) -> dict[str, Any]:
    """Return the entries of Stan's data block that give its coordinates a posterior mean near 0 and variance near 1."""
    dimension = len(squares.model.hyperparameters) + len(squares.model.coefficients)
    proposal = Proposal.laplace(live.posterior_modes(squares)[:1], dimension)
    points = proposal.sample(PILOT_POINTS, seed=0)
    fitted = proposal.refitted(points, evaluate(squares, points)[1] - np.log(proposal.density(points)))
    return {
        "D": dimension,
        "point_center": fitted.centers[0],
        "point_root": np.linalg.cholesky(fitted.scales[0]),
    }


def _prior_data(model: Model) -> dict[str, Any]:
    """Return the entries of Stan's data block that describe the priors."""
    spreads = [
        (1, 0, prior.scale) if isinstance(prior, distributions.Cauchy) else (0, prior.mean, prior.sd)
        for prior in (spread.prior for spread in model.random_effects.spreads.values())
    ]
    multiplier, nu, lkj = (model.named_priors[name] for name in ("multiplier", "nu", "lkj_eta"))
    if "effect_trend_correlation" not in model.hyperparameters:
        lkj = distributions.LKJ(eta=1)
    assert (
        isinstance(multiplier, distributions.LogNormal)
        and isinstance(nu, distributions.Gamma)
        and isinstance(lkj, distributions.LKJ)
    )
    return {
        "coefficient_prior_mean": [prior.mean for prior in model.coefficients.values()],
        "coefficient_prior_sd": [prior.sd for prior in model.coefficients.values()],
        "prior_whitening": model.prior_whitening,
        "spread_is_cauchy": [is_cauchy for is_cauchy, _, _ in spreads],
        "spread_location": [location for _, location, _ in spreads],
        "spread_scale": [scale for _, _, scale in spreads],
        "multiplier_meanlog": multiplier.meanlog,
        "multiplier_sdlog": multiplier.sdlog,
        "nu_shape": nu.shape,
        "nu_rate": nu.rate,
        "lkj_eta": lkj.eta,
        "lkj_lean": lkj.lean,
        "share_a": priors.SHARE_PRIOR.a,
        "share_b": priors.SHARE_PRIOR.b,
    }


def named_draws(model: Model, output: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the draws, (chain, draw), of each parameter that Stan samples, under its public name."""
    vectors = {
        "coefficients": list(model.coefficients),
        "spreads": list(model.random_effects.spreads),
        "multipliers": list(model.regression.multipliers),
        "nu": ["nu"],
        "correlation": ["effect_trend_correlation"],
        "shares": list(random_effects.SHARES),
    }
    places = {name: (vector, i) for vector, names in vectors.items() for i, name in enumerate(names)}
    sampled = (name for name in model.priors if name in places)
    return {name: output[places[name][0]][:, :, places[name][1]] for name in sampled}
