from . import pp_checks as pp_checks
from . import sensitivity as sensitivity
from . import style as style
from .density import Curve as Curve
from .density import Window as Window
from .density import density_chart as density_chart
from .density import interval_chart as interval_chart
from .sensitivity import paths_chart as paths_chart
