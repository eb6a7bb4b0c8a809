"""The dashboard's terms, each explained once, and two ways for a screen to refer to them."""

from urllib.parse import urlencode

TERMS = {
    "baseline": "The measurement taken before treatment starts.",
    "baseline imbalance": "A difference between the treatment group and the control group before treatment starts. "
    "If it is ignored, it is mistaken for an effect of treatment.",
    "borrowing": "Using what other studies measured to correct a study that did not measure it. An uncontrolled "
    "study borrows the time trend of other studies' control groups.",
    "change-score study": "A controlled study that reports only how much each group changed.",
    "control group": "The people in a study who did not get the treatment, and with whom the treated are compared.",
    "controlled before-after study": "A study that measures a treatment group and a control group, both before "
    "and after treatment. It may or may not be randomised.",
    "corrected effect": "One study's effect after allowing for the time trend and baseline imbalance. It is also "
    "pulled towards the other studies' effects, the more so if the study is small.",
    "covariate": "A characteristic of the studies, such as dose or setting, that may explain why their results differ.",
    "credible interval": "The range in which the true value probably lies. Given the studies and the assumptions, "
    "there is a 95% probability that it lies in the 95% interval. It is read much like a confidence interval.",
    "face value": "A study's result as it stands, with no correction. For an uncontrolled study, that is the "
    "whole change from before to after treatment.",
    "forest plot": "A chart with a line for each study's effect and its interval, and a diamond for the pooled effect.",
    "heterogeneity": "How much the true effect differs from study to study, beyond sampling error. It is given as "
    "a standard deviation (often called tau), in the same unit as the effect.",
    "I²": "The percentage of the variation between the studies' results that is due to heterogeneity rather "
    "than to sampling error.",
    "mean difference": "The effect in the outcome's own unit, such as kilograms (MD). Every study must use that unit.",
    "naive effect": "The average effect that ordinary meta-analysis gives when it takes every study at face "
    "value. It counts any time trend or baseline imbalance that a study did not measure as an effect of treatment.",
    "percentage change": "The effect as a percentage of the baseline mean. It suits outcomes with a true zero, "
    "such as weight, and does not suit most questionnaire scores.",
    "pooled effect": "The average effect of treatment across the studies, after correcting those that did not "
    "measure the time trend or the baseline imbalance. The pooled model is the calculation that gives it.",
    "post-only study": "A study that compares treatment and control groups after treatment, with no baseline.",
    "posterior": "How probable each possible value is, once the studies have been combined with the prior.",
    "prediction interval": "The range in which the true effect of one new, similar study would probably lie. It is "
    "wider than the pooled effect's interval, because it includes heterogeneity.",
    "prior": "What is assumed about a quantity before seeing the studies. A wide prior lets the studies decide.",
    "risk of bias": "Your judgement of how likely it is that flaws in a study have distorted its result.",
    "sampling error": "The error that comes from measuring a limited number of people. It is larger in small studies.",
    "sensitivity analysis": "Repeating the analysis with other assumptions or studies, to see whether the "
    "conclusion changes.",
    "smallest effect that matters": "The least change that would be worth having in practice, also called the "
    "minimal important difference. You choose it.",
    "standardised mean difference": "The effect divided by the outcome's standard deviation (SMD), so that "
    "studies with different instruments can be pooled.",
    "subgroup": "The studies that share a characteristic, such as their design or setting.",
    "time trend": "The change that would have happened without treatment, such as natural recovery. "
    "Control groups measure it.",
    "uncontrolled study": "A study that measures one group before and after treatment, with no control group.",
    "weight": "How much a study counts towards the pooled effect. Larger studies usually count more.",
}


def link(term: str, text: str = "") -> str:
    """Return a Markdown link to a term of the glossary, which reads `text` or else the term itself.

    Streamlit opens links in a new tab, so the user's screen stays as it is. Resting on the link shows the definition.
    """
    return f'[{text or term}](glossary?{urlencode({"term": term})} "{TERMS[term]}")'


def define(*terms: str) -> str:
    """Return the definitions of these terms as Markdown paragraphs, such as for a widget's `help`."""
    return "\n\n".join(f"**{term[0].upper()}{term[1:]}.** {TERMS[term]}" for term in terms)
