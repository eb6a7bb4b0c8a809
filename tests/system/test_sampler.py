"""The real Stan program, run through `sample`."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from metadid_core.engines import FitError, Worker, stan
from metadid_core.engines.stan import stan_data
from metadid_core.importing import load_files
from metadid_core.model import Analysis, build_model
from tests.system.stand_ins import until

RUN = stan.NutsSettings(chains=2, iter_warmup=150, iter_sampling=40, seed=1, adapt_delta=0.8)


@pytest.fixture
def data(stan, tmp_path, monkeypatch):
    import cmdstanpy  # noqa: F401  # it makes a folder of its own as it loads

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield stan_data(build_model(Analysis(data=load_files([Path(__file__).with_name("studies.csv")]))))
    assert not list(tmp_path.iterdir())


def test_draws_come_by_chain_then_draw_and_repeat_with_the_seed(data, capfd):
    draws = stan.sample(data, RUN)
    assert {"lp__", "divergent__", "treedepth__", "energy__"} < set(draws)
    assert {values.shape[:2] for values in draws.values()} == {(2, 40)}
    assert np.array_equal(draws["lp__"][:1], stan.sample(data, replace(RUN, chains=1))["lp__"])
    assert capfd.readouterr() == ("", "")


def test_an_error_has_no_path_in_it(data):
    with pytest.raises(FitError) as caught:
        stan.sample({}, RUN)
    assert "/" not in str(caught.value)


def test_a_killed_chain_is_an_error_and_the_next_run_works(data):
    def chain():
        children = (child.as_dict(["pid", "cmdline"]) for child in psutil.Process().children())
        return next((child["pid"] for child in children if "method=sample" in (child["cmdline"] or [])), None)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(stan.sample, data, replace(RUN, chains=1, iter_warmup=1_000_000))
        psutil.Process(until(chain)).kill()
        with pytest.raises(FitError, match="stopped before it finished"):
            running.result()
    assert np.isfinite(stan.sample(data, RUN)["lp__"]).all()


def test_a_disk_that_takes_no_more_is_named(data):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Worker(low_priority=False) as worker:
        # There is room for the data, but not for all the draws.
        worker.run(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, usual[1]))
        assert np.isfinite(worker.run(stan.sample, data, RUN)["lp__"]).all()
        with pytest.raises(FitError, match="Make room on the disk"):
            worker.run(stan.sample, data, replace(RUN, iter_sampling=5000))
