"""The works that a report may cite, under the words that cite them."""

from enum import StrEnum


class Cited(StrEnum):
    STAN = "Carpenter et al., 2017"
    HEDGES = "Hedges, 1981"
    I_SQUARED = "Higgins & Thompson, 2002"
    KNAPP_HARTUNG = "Knapp & Hartung, 2003"
    METADID = "Lambert & Poore, n.d."
    CONTOURS = "Peters et al., 2008"
    SIZE = "Pustejovsky & Rodgers, 2019"
    LIMIT = "Stanley & Doucouliagos, 2014"
    EGGER = "Sterne & Egger, 2005"
    R_HAT = "Vehtari et al., 2021"
    PARETO = "Vehtari et al., 2024"
    REML = "Viechtbauer, 2005"


_IN_FULL = {
    Cited.STAN: "Carpenter, B., Gelman, A., Hoffman, M., et al. (2017). Stan: A probabilistic programming "
    "language. Journal of Statistical Software. https://doi.org/10.18637/jss.v076.i01",
    Cited.HEDGES: "Hedges, L. V. (1981). Distribution theory for Glass's estimator of effect size and related "
    "estimators. Journal of Educational Statistics, 6(2), 107–128. https://doi.org/10.3102/10769986006002107",
    Cited.I_SQUARED: "Higgins, J. P. T., & Thompson, S. G. (2002). Quantifying heterogeneity in a meta-analysis. "
    "Statistics in Medicine, 21(11), 1539–1558. https://doi.org/10.1002/sim.1186",
    Cited.KNAPP_HARTUNG: "Knapp, G., & Hartung, J. (2003). Improved tests for a random effects meta-regression "
    "with a single covariate. Statistics in Medicine, 22(17), 2693–2710. https://doi.org/10.1002/sim.1482",
    Cited.METADID: "Lambert, B., & Poore, J. (n.d.). metadid (Version 0.1.0) [R package].",
    Cited.CONTOURS: "Peters, J. L., Sutton, A. J., Jones, D. R., Abrams, K. R., & Rushton, L. (2008). "
    "Contour-enhanced meta-analysis funnel plots help distinguish publication bias from other causes of "
    "asymmetry. Journal of Clinical Epidemiology, 61(10), 991–996. https://doi.org/10.1016/j.jclinepi.2007.11.010",
    Cited.SIZE: "Pustejovsky, J. E., & Rodgers, M. A. (2019). Testing for funnel plot asymmetry of standardized "
    "mean differences. Research Synthesis Methods, 10(1), 57–71. https://doi.org/10.1002/jrsm.1332",
    Cited.LIMIT: "Stanley, T. D., & Doucouliagos, H. (2014). Meta-regression approximations to reduce publication "
    "selection bias. Research Synthesis Methods, 5(1), 60–78. https://doi.org/10.1002/jrsm.1095",
    Cited.EGGER: "Sterne, J. A. C., & Egger, M. (2005). Regression methods to detect publication and other bias in "
    "meta-analysis. In H. R. Rothstein, A. J. Sutton, & M. Borenstein (Eds.), Publication bias in meta-analysis: "
    "Prevention, assessment and adjustments (pages 99–110). Wiley.",
    Cited.R_HAT: "Vehtari, A., et al. (2021). Rank-normalization, folding, and localization: An improved R-hat for "
    "assessing convergence of MCMC. Bayesian Analysis, 16(2). https://doi.org/10.1214/20-BA1221",
    Cited.PARETO: "Vehtari, A., et al. (2024). Pareto smoothed importance sampling. Journal of Machine Learning "
    "Research, 25(72). https://jmlr.org/papers/v25/19-556.html",
    Cited.REML: "Viechtbauer, W. (2005). Bias and efficiency of meta-analytic variance estimators in the "
    "random-effects model. Journal of Educational and Behavioral Statistics, 30(3), 261–293. "
    "https://doi.org/10.3102/10769986030003261",
}


def references(text: str) -> list[str]:
    """Return the full reference of each work that the text cites."""
    return [_IN_FULL[work] for work in Cited if work in text]
