from .api import meta_did as meta_did
from .api import meta_did_naive as meta_did_naive
from .api import set_priors as set_priors
from .charts.pp_checks import pp_check_cdf as pp_check_cdf
from .charts.pp_checks import pp_check_effects as pp_check_effects
from .engines.posterior import FitError as FitError
from .engines.toolchain import StanUnavailable as StanUnavailable
from .importing.load import read_table as read_table
from .importing.mapping import ImportMapping as ImportMapping
from .model.distributions import cauchy as cauchy
from .model.distributions import gamma as gamma
from .model.distributions import lkj as lkj
from .model.distributions import lognormal as lognormal
from .model.distributions import normal as normal
from .model.simulate import as_individual_did as as_individual_did
from .model.simulate import as_individual_pp as as_individual_pp
from .model.simulate import as_individual_rct as as_individual_rct
from .model.simulate import as_summary_did as as_summary_did
from .model.simulate import as_summary_did_change as as_summary_did_change
from .model.simulate import as_summary_pp as as_summary_pp
from .model.simulate import as_summary_rct as as_summary_rct
from .model.simulate import simulate_meta_did as simulate_meta_did
from .model.simulate_review import simulate_review as simulate_review
from .results.fit import Fit as Fit
from .studies.problems import DataError as DataError

__version__: str
