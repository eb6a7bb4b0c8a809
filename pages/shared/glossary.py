"""The dashboard's terms, each explained once, and two ways for a screen to refer to them."""

from urllib.parse import urlencode

TERMS = {
    "absolute effect": "How many more or fewer events there are with treatment, for every 1,000 people or units of "
    "exposure. The same ratio gives a larger absolute effect where the event is more common.",
    "arm": "One group of people in a study, such as those given one of its treatments.",
    "baseline": "The measurement taken before treatment starts.",
    "baseline imbalance": "A difference between the treatment group and the control group before treatment starts. "
    "If it is ignored, it is mistaken for an effect of treatment.",
    "Bayesian": "A way of analysing data that starts from a prior, and gives the probability of each size of effect.",
    "borrowing": "Using what other studies measured to correct a study that did not measure it. An uncontrolled "
    "study borrows the time trend of other studies' control groups.",
    "change-score study": "A controlled study that reports only how much each group changed.",
    "control group": "The people in a study who did not get the treatment, and with whom the treated are compared.",
    "controlled before-after study": "A study that measures a treatment group and a control group, both before "
    "and after treatment. It may or may not be randomised.",
    "corrected effect": "One study's effect after allowing for the time trend and baseline imbalance.",
    "covariate": "A characteristic of the studies, such as dose or setting, that may explain why their results differ.",
    "credible interval": "The range in which the true value probably lies. Given the studies and the assumptions, "
    "there is a 95% probability that it lies in the 95% interval. It is read much like a confidence interval.",
    "exposure": "How much opportunity there was for events, such as the number of patient-days or years of follow-up.",
    "face value": "A study's result as it stands, with no correction. For an uncontrolled study, that is the "
    "whole change from before to after treatment.",
    "forest plot": "A chart with a line for each study's effect and its interval, and a diamond for the pooled effect.",
    "funnel plot": "A chart of each study's effect against its precision. If it is lopsided, studies may be missing.",
    "half-Cauchy": "A prior for an SD. It favours small values but allows large ones. Half-Cauchy(5) has median 5.",
    "heterogeneity": "How much the true effect differs from study to study, beyond sampling error. It is given as "
    "a standard deviation (often called tau), in the same unit as the effect. For a ratio it is on the log scale, "
    "where 0.1 means that studies' ratios typically differ from the average by about 10%. If a study has "
    "several rows, it includes the differences between them.",
    "I²": "The percentage of the variation between the studies' results that is due to heterogeneity rather "
    "than to sampling error. A study with several rows counts once, by their mean.",
    "mean difference": "The effect in the outcome's own unit, such as kilograms (MD). Every study must use that unit.",
    "meta-regression": "An analysis of whether the studies' effects change with one of their features, such as dose.",
    "model's estimate": "One study's corrected effect, pulled towards similar studies, the more so if it is imprecise.",
    "naive effect": "The average effect with every study taken at face value, usually close to that of ordinary "
    "meta-analysis. It credits treatment with any time trend or baseline imbalance that a study did not measure.",
    "number needed to treat": "How many people must be treated for one fewer of them to have a bad event, or one more "
    "a good one. For harm, it is called the number needed to harm. For rates it counts time, not people.",
    "odds ratio": "The odds of the event with treatment, divided by the odds without it. The odds are the number who "
    "have the event divided by the number who do not. It is further from 1 than the risk ratio, "
    "unless the event is rare.",
    "parallel trends": "The assumption that, without treatment, the treated group would have changed just as the "
    "control group did: by the same amount or, if effects are ratios, by the same ratio. "
    "Randomisation makes it true on average. In other studies, the data cannot confirm it.",
    "percentage change": "The effect as a percentage of the baseline mean. It is written “% of baseline”. A fall from "
    "60 to 48, rather than to 54 without treatment, is −10%. It suits outcomes where 0 means none, such as weight.",
    "pooled effect": "The average effect of treatment across the studies, after correcting those that did not "
    "measure the time trend or the baseline imbalance. The pooled model is the calculation that gives it.",
    "post-only study": "A study that compares treatment and control groups after treatment, with no baseline.",
    "posterior": "How probable each possible value is, once the studies have been combined with the prior.",
    "pre-post correlation": "How closely people's scores before and after agree. Also called before-after correlation.",
    "prediction interval": "The range in which the true effect of one new, similar study would probably lie. It is "
    "wider than the pooled effect's interval, because it includes heterogeneity.",
    "prior": "What is assumed about a quantity before seeing the studies. A wide prior lets the studies decide.",
    "random effects": "The assumption that the true effect differs from study to study, around an average.",
    "rate ratio": "The number of events for each unit of exposure with treatment, divided by that without it. "
    "A rate ratio of 0.8 means 20% fewer events.",
    "ratio of means": "The mean with treatment, divided by the mean without it. A ratio of 0.8 means 20% lower. "
    "It suits amounts that are always above 0.",
    "regression to the mean": "People or places that are picked for an unusually high or low value tend to be closer "
    "to the average when they are measured again, even without treatment. It is easily mistaken for an effect.",
    "REML": "Restricted maximum likelihood, the usual way to estimate heterogeneity in ordinary meta-analysis.",
    "risk of bias": "Your judgement of how likely it is that flaws in a study have distorted its result.",
    "risk ratio": "The share of people who have the event with treatment, divided by the share without it. "
    "A risk ratio of 0.8 means that the risk is 20% lower. Also called relative risk.",
    "row": "One result of a study. A study has several rows if it has several treatments, measures or follow-ups.",
    "sampling error": "The error that comes from measuring a limited number of people. It is larger in small studies.",
    "sensitivity analysis": "Repeating the analysis with other assumptions or studies, to see whether the "
    "conclusion changes.",
    "small-study effects": "A tendency for small studies to find different effects from large ones.",
    "smallest effect that matters": "The least change that would be worth having in practice, also called the "
    "minimal important difference. You choose it.",
    "Stan": "An optional program that repeats the calculation of the built-in live engine, as a double-check.",
    "standard error": "The typical size of an estimate's sampling error. A smaller one means a more precise estimate.",
    "standardised mean difference": "The effect divided by the outcome's standard deviation (SMD), so that "
    "studies with different instruments can be pooled.",
    "subgroup": "The studies that share a characteristic, such as their design or setting.",
    "time trend": "The change that would have happened without treatment, such as natural recovery. "
    "Control groups measure it. For ratios it is a factor: 0.75 means a fall of 25%.",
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
