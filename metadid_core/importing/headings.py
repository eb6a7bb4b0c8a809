"""Guess from their headings which columns hold results, and whose."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import TypeAlias

import pandas as pd

from metadid_core.importing.mapping import EFFECTS, RATIO_SCALES, RESULTS, TOTALS, Assignment
from metadid_core.importing.statistics import FRACTION, limits_in, pair_in
from metadid_core.reading import headers
from metadid_core.studies import GROUP_WORDS, TIME_WORDS, Group, columns, numbers, squash, tables, words

Column: TypeAlias = "pd.Series[str]"

MEANS = RESULTS[:-1]
SPREADS = ("sd", "se", "spread", "variance")

#: The pieces of headings as terse as `mean1` or `MpreT`, and the usual short words of five more languages.
_PIECES: dict[str, dict[str, str]] = {
    "statistic": words.vocabulary(
        {
            "n": "n, total",
            "mean": "m, mean, mn, avg, xbar, media, média, moyenne, moy, mittelwert, mittel, mw, gemiddelde, gem",
            "sd": "sd, s, std, stdev, de, dt, dp, ds, écart type, standardabweichung, desviación estándar,"
            "desviación típica, desvio padrão, deviazione standard",
            "se": "se, sem, ee",
        }
    ),
    "time": {
        **TIME_WORDS,
        **words.vocabulary(
            {
                "pre": "pré, prä, antes, basal, avant, vorher, vor, prima, voor",
                "post": "post baseline, pós, después, depois, après, nachher, nach, dopo",
                "change": "cambio, veränderung, mudança",
            }
        ),
    },
    "group": {
        **GROUP_WORDS,
        **words.vocabulary(
            {
                "control": "contrôle, controle, controllo, kontrolle, kg, gc, témoin, pbo",
                "treatment": "intervención, intervenção, intervento, tratamiento, traitement, ge, gi, i",
            }
        ),
        **{word + number: number for word in ("", "g", "grp", "group", "arm") for number in "012"},
        **{"1i": "1", "2i": "2"},
    },
}
_INTERVAL = r"c ?i|confidence( interval)?"
#: The roles that `analyse` does not know, by their words. The first that fits counts.
_OTHER_ROLES = {
    "spread": r"dispersion|spread|variability|(?<!standard )(?<!std )error|sd (or )?sem?|sem? (or )?sd",
    "q1": r"q1|p25|25th( percentile)?|(first|lower) quartile",
    "q3": r"q3|p75|75th( percentile)?|(third|upper) quartile",
    "quartiles": r"iqr|interquartile range",
    "median": r"median|mdn",
    "minimum": r"min|minimum",
    "maximum": r"max|maximum",
    "lower": r"lower|l[lb]|lc[il]|ci lo(w)?|low ci",
    "upper": r"upper|u[lb]|uc[il]|ci hi(gh)?|high ci",
    "interval": _INTERVAL,
    "variance": r"variance|var",
    "p": r"p|pval|pvalue",
    "t": r"t (value|stat|statistic)|tstat|tvalue|paired t|^t$",
    "clusters": r"((no|n|number) (of )?)?clusters",
}
_IDLE = rf"\b({_INTERVAL}|9[059]|limits?|bound|paired|within|statistic)\b"
_UNITS = r"(weeks?|wks?|w|months?|mos?|days?|years?|yrs?)"
_LENGTH = r"\d+(?:[.,]\d+)?"
_DURATION = re.compile(rf"\b(?:({_LENGTH}) ?{_UNITS}|{_UNITS} ?({_LENGTH}))\b")
_VISIT = re.compile(r"\b(?:t|time ?|v|visit ?|wave ?)(\d)\b")
#: Headings of an effect, with the scale that they name.
_EFFECTS = words.vocabulary(
    {
        "smd": "g, d, smd, hedges g, hedge g, cohens d, cohen d, std mean difference, standardised mean difference,"
        "standardized mean difference",
        "absolute": "md, wmd, mean difference, mean diff, difference in means",
        "log_ratio_of_means": "lrr",
        "rate_ratio": "hr, hazard ratio",
        "log_rate_ratio": "log hr, ln hr, log hazard ratio",
        "odds_ratio": "aor",
        "": "effect, effect size, yi, te, es, estimate, effect estimate",
    }
)
_EFFECTS |= {word: scale for word, scale in words.SCALE_WORDS.items() if scale in RATIO_SCALES}
_EFFECTS |= {word: f"log_{scale}" for word, scale in words.LOG_RATIO_WORDS.items()}
#: The words for counts, beside a heading's time and group.
_COUNTED = {
    "non_events": re.compile(r"\b(non?|without) ?(events?|cases|responders)\b"),
    "events": re.compile(r"\b(events?|ev|cases|responders|deaths)\b"),
    "exposure": re.compile(
        r"\b(exposure|(person|patient|bed|device) ?(years?|months?|days?|time)|py|pyrs|time risk)\b"
    ),
}
_PERCENTAGES = "These columns were read as percentages with the event, so that 8 means 8% of the group."
_UNREAD_EVENTS = "These columns were read as numbers of events. Check that they are not rates or proportions."
#: The names that R's metafor and meta give to counts, each with its role and its group or that group's number.
_R_COUNTS = {
    **{"ai": ("events", "1"), "bi": ("non_events", "1"), "ci": ("events", "2"), "di": ("non_events", "2")},
    **{"x1i": ("events", "1"), "t1i": ("exposure", "1"), "x2i": ("events", "2"), "t2i": ("exposure", "2")},
    **{
        "tpos": ("events", "treatment"),
        "tneg": ("non_events", "treatment"),
        "time.e": ("exposure", "treatment"),
    },
    **{"cpos": ("events", "control"), "cneg": ("non_events", "control"), "time.c": ("exposure", "control")},
}
_ABOUT_EFFECT = {role: f"effect_{role}" for role in ("se", "variance", "lower", "upper", "interval", "p")}
#: Means of these describe the participants, and are no results.
_DESCRIPTIVE = re.compile(r"\b(age|ages|duration|education|sessions?|dose|years)\b")


@dataclass(frozen=True)
class Guess:
    """What one heading seems to say. Its `words` that mean nothing here may name an arm or an outcome."""

    column: str
    role: str
    time: str | None = None
    group: Group | None = None
    words: tuple[str, ...] = ()
    follow_up: str = ""
    visit: str = ""
    percent: bool = False
    doubt: str = ""

    @property
    def describes_people(self) -> bool:
        """Return whether the heading names a descriptive variable, such as age, education or dose."""
        return bool(_DESCRIPTIVE.search(" ".join(self.words)))

    def assignment(self, doubt: str = "", **changes: object) -> Assignment:
        """The assignment that this guess proposes, unconfirmed if there is any doubt, and with these changes."""
        found = Assignment(column=self.column, role=self.role, time=self.time, group=self.group)
        level = re.search(r"(?<![\d.])(9[059])(?![\d.])", self.column)
        if level and self.role.endswith(("lower", "upper", "interval", "mean", "effect", "ratio")):
            found = found.replace(level=int(level[1]))
        percent = self.percent and self.role not in ("n", "rho", "clusters", "t", "p")
        found = found.replace(follow_up=self.follow_up, percent=percent, unconfirmed=self.doubt or doubt)
        return found.replace(**changes)


#: The columns of each arm or outcome, by its group and the other words of its headings.
Sets: TypeAlias = dict[tuple[Group | None, tuple[str, ...]], list[Guess]]


def filled(column: Column, most: int = 200) -> list[str]:
    """The first distinct cells that say something."""
    return [cell for cell in column.unique()[:most].tolist() if not numbers.is_missing(cell)]


def mostly(cells: Sequence[str], test: Callable[[str], object]) -> bool:
    """Whether more than half of the cells pass the test."""
    return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)


def is_numeric(column: Column) -> bool:
    """Whether most cells hold a number, a pair of numbers or an interval."""
    return mostly(filled(column, 60), lambda c: numbers.parse(c) is not None or pair_in(c) or limits_in(c))


def has_pairs(column: Column) -> bool:
    """Whether most cells are like "12.3 (4.5)"."""
    return mostly(filled(column, 60), pair_in)


def _has_fractions(column: Column) -> bool:
    """Whether most cells are like "12/50"."""
    return mostly(filled(column, 60), FRACTION.search)


def given(sample: pd.DataFrame, names: Iterable[str | None]) -> "pd.Series[bool]":
    """The rows that have something in any of these columns."""
    return ~sample[list(filter(None, names))].map(numbers.is_missing).all(axis=1)


def _bracket(heading: str) -> str:
    """The bracket at the end of a heading, which usually holds a unit."""
    return heading[len(headers.without_unit(heading)) :]


def unit_of(heading: str) -> str:
    """The unit in a heading's last bracket, if that seems to be one."""
    bracket = _bracket(heading)
    return squash(bracket) if headers.analyse(bracket).rest and not re.search(r"\d|%", bracket) else ""


def _ends(heading: str) -> list[str]:
    """The times, or else the groups, that a heading names, in its order, if it names both of either."""
    text = re.sub(r"(?i)follow\W?up|post[ _]?baseline", " post ", heading)
    times = [time for word in headers.words_of(text) if (time := TIME_WORDS.get(word)) in ("pre", "post")]
    groups = [GROUP_WORDS[word] for word in headers.analyse(heading).rest if word in GROUP_WORDS]
    return next((list(map(str, ends)) for ends in (times, groups) if len(set(ends)) > 1), [])


def is_reversed(heading: str) -> bool:
    """Whether a heading seems to give before minus after, or control minus treated."""
    first = (
        _ends(heading)[:1] or [GROUP_WORDS.get(word, "") for word in headers.words_of(_bracket(heading))][:1]
    )
    return first in (["pre"], ["control"]) and bool(re.search(r"(?i)minus| [-–] |−", heading))


def has_unread_words(heading: str) -> bool:
    """Whether a heading names two times or two groups, or has a bracket that says more than a unit does."""
    bracket = re.sub(r"(?i)\bci\b|\bfrom\b|\d", "", _bracket(heading))
    unread = [word for word in bracket.split() if headers.analyse(word).rest]
    return bool(_ends(heading) or unread[1:] or (unread and headers.analyse(bracket).group))


@lru_cache(maxsize=4_000)
def _spelled_out(heading: str) -> str | None:
    """As "mean pre treatment", if the heading is a statistic with at most a time and a group."""
    text = squash(heading)
    readings = [found for found in _readings(text, frozenset()) if "statistic" in found]
    # metafor ends every name in i, which there is no group.
    if not readings or re.fullmatch("(n|m|sd|se)(pre|post)?i", text) or re.match(r"(sd|se)i\b", heading):
        return None
    return " ".join(min(readings, key=len).values())


def _readings(text: str, used: frozenset[str]) -> Iterator[dict[str, str]]:
    """Every way to split the text into known pieces, with at most one of each kind that is not yet `used`."""
    if not text:
        yield {}
    for kind, pieces in _PIECES.items():
        for end in range(min(len(text), 20), 0, -1) if kind not in used else ():
            if meaning := pieces.get(text[:end]):
                yield from ({kind: meaning, **rest} for rest in _readings(text[end:], used | {kind}))


@lru_cache(maxsize=4_000)
def read_heading(heading: str) -> Guess:
    """What a heading says of a result. Its role is empty if it names no statistic."""
    bracket = _bracket(heading)
    inside = headers.analyse(bracket)
    telling = (
        inside.statistics or inside.time or not inside.rest or re.search(r"(?i)\bci\b|\d|control", bracket)
    )
    text = re.sub("[xX]\u0304", " mean ", (heading if telling else headers.without_unit(heading))[:200])
    text = re.sub(r"(?i)(?<![\w-])(pre|post)-(treatment|intervention)(?![\w-])", r"\1", text)
    text = re.sub("Δ|∆", " change ", text)
    text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)
    # A decimal mark stays within its number, as in "1.5 months".
    text = " ".join(re.findall(r"(?:[^\W_]|(?<=\d)[.,](?=\d))+", text)).lower()
    text = re.sub(r"\b(from|since|vs) baseline\b", "", text)
    follow_up = visit = role = ""
    time: str | None = None
    if found := _DURATION.search(text):
        weeks = tables.weeks(f"{found[1] or found[4]} {found[2] or found[3]}")
        time, follow_up = ("post", f"{weeks:.4g} weeks") if weeks else ("pre", "")
        text = text.replace(found[0], " ")
    if found := _VISIT.search(text):
        visit, text = found[1], text.replace(found[0], " ")
    for name, pattern in _OTHER_ROLES.items():
        if re.search(rf"\b({pattern})\b", text):
            role, text = name, re.sub(rf"\b({pattern}|median)\b|{_IDLE}", " ", text)
            break
    falls = bool(headers.FALL.search(text))
    text = " ".join(word for word in text.split() if not headers.FALL.search(word))
    parts = headers.analyse(re.sub(r"(?<=[a-z])(\d)i?\b", r" \1", text))  # as in m3i or treatment2
    spelled = _spelled_out(f"{text} mean" if role else text)
    if spelled and not all(map(str.isdecimal, parts.rest)):
        parts = headers.analyse(spelled)
    elif not role and parts.rest[1:] and " " in (spelled := _spelled_out(text.partition(" ")[2]) or ""):
        # An arm's name stands before the short words. Then kg is a unit, and no group.
        parts = parts if headers.analyse(spelled).group else headers.analyse(f"{text.split()[0]} {spelled}")
    named = set(parts.statistics)
    if role == "interval" and "mean" in named and re.search(r"(?i)mean.*[(\[]", heading):
        role = "mean"
    elif not role and {"sd", "se"} <= named:
        role = "mean" if "mean" in named else "spread"
    elif not role and "mean" in named and named & {"sd", "se"}:
        role = "mean_sd" if "sd" in named else "mean_se"
    elif not role and len(named) == 1:
        role = parts.statistics[0]
    falls |= parts.time == "change" and _ends(heading)[:1] == ["pre"] and is_reversed(heading)
    time = "fall" if falls else parts.time or time
    words = tuple(word for word in parts.rest if word != "grp")
    timed = None if role in ("rho", "clusters") else time
    return Guess(heading, role, timed, parts.group, words, follow_up, visit, headers.analyse(heading).percent)


def result_columns(sample: pd.DataFrame) -> list[Guess]:
    """The columns that seem to hold a statistic of some group. Those with a standard meaning come first."""
    found = []
    # In R's meta package, Se is the SD of the experimental group, as Sc is the control's.
    from_meta = {"me", "mc", "sc"} <= set(map(squash, sample.columns))
    for name in sample.columns:
        guess, standard = read_heading(name), headers.summary_name(name) or ""
        if from_meta and squash(name) == "se":
            guess, standard = Guess(name, "sd", group="treatment"), ""
        if columns.is_covariate(name) or standard.startswith(
            ("effect", "trend", "study_id", "icc", "ratio_", "imbalance")
        ):
            continue
        if standard in (*columns.EVENTS, *columns.EXPOSURES):
            guess = replace(guess, role=standard.split("_")[0], words=())
        elif _has_fractions(sample[name]) and re.search(r"(?i)\bn ?/ ?n\b|event|case|death|respon", name):
            guess = replace(guess, role="", words=("events", *guess.words))
        elif re.match("mean_|sd_[pc]|se_|n_|rho|clusters", standard) and not headers.numbered(name):
            known = headers.analyse(standard)
            role = guess.role if guess.role.startswith("mean") else standard.split("_")[0]
            time = "fall" if guess.time == "fall" else guess.time and (known.time or guess.time)
            guess = replace(guess, role=role, group=known.group, words=(), time=time)
        elif not is_numeric(sample[name]) and (guess.role not in ("p", "rho") or not filled(sample[name])):
            continue
        if guess.role.startswith("mean_") and not has_pairs(sample[name]):
            guess = replace(guess, role="mean" if re.match(r"(?i)[^(\[]*mean", name) else guess.role[5:])
        elif (
            guess.role in ("", "sd", "se", "spread")
            and has_pairs(sample[name])
            and not re.search(r"(?i)%|\bevents\b", name)
        ):
            words = tuple(word for word in guess.words if headers.individual_name(word) != "value")
            role = f"mean_{guess.role}" if guess.role in ("sd", "se") else "mean"
            guess = replace(guess, role=role, words=words)
        found.append(guess)
    found = _with_counts(found, sample)
    found = [guess for guess in _with_visits(_with_bare_means(_with_suffixes(found))) if guess.role]
    found.sort(key=lambda guess: (guess.percent, guess.column != headers.summary_name(guess.column)))
    return _with_strays(found)


def _with_counts(guesses: list[Guess], sample: pd.DataFrame) -> list[Guess]:
    """Find the columns of events and of their totals."""
    # Beside "mean cases", the heading "n cases" is a group's size.
    measured = {guess.words for guess in guesses if guess.role in (*MEANS, *SPREADS) and guess.words}
    found = [guess if guess.words in measured else _as_count(guess, sample) for guess in guesses]
    events = [guess.column for guess in found if guess.role == "events"]
    means = [guess.column for guess in found if guess.role in MEANS and not guess.describes_people]
    # A lone column of events with no total may be each person's own.
    totals = events[1:] or any(guess.role in (*TOTALS, "non_events") for guess in found)
    if not (events and (totals or _has_fractions(sample[events[0]]))):
        return guesses
    # Events cannot be pooled with means, so beside them they must be the results of other outcomes.
    counted, measured_rows = given(sample, events), given(sample, means)
    apart = (
        any(re.match("(?i)outcome|endpoint", name) for name in sample.columns)
        and not (counted & measured_rows).any()
    )
    if measured_rows.any() and not apart:
        return guesses
    # Deaths and cases are different outcomes. Where there is one kind of event, its name adds nothing.
    several = len({guess.words[0] for guess in found if guess.role == "events" and guess.words}) > 1
    return [
        replace(each, words=each.words if several else each.words[1:], doubt=_doubt_about_events(each))
        if each.role == "events"
        else each
        for each in found
    ]


def _as_count(guess: Guess, sample: pd.DataFrame) -> Guess:
    """The guess for a column of counts, if its heading names one. The kind of event is the first of its words."""
    if guess.column in _R_COUNTS and len({*_R_COUNTS, "event.e"} & set(sample.columns)) > 1:
        role, owner = _R_COUNTS[guess.column]
        words = ("event",) * (role == "events") + (owner,) * owner.isdecimal()
        return Guess(guess.column, role, group=GROUP_WORDS.get(owner), words=words)
    abbreviated = re.search(r"(?i)\bno(\.| of)", guess.column)  # "No. of events", unlike "no events"
    text = " ".join(word for word in guess.words if not (abbreviated and word == "no"))
    for role, pattern in _COUNTED.items() if guess.role in ("", "n") else ():
        if named := pattern.search(text):
            words = (named[0].removesuffix("s"),) * (role == "events") + tuple(pattern.sub(" ", text).split())
            # Under "n (%)", the cells hold a count as well as its percentage.
            percent = guess.percent and numbers.parse(filled(sample[guess.column])[0]) is not None
            return replace(guess, role=role, words=words, percent=percent)
    return guess


def _doubt_about_events(guess: Guess) -> str:
    """Events may be no counts if their heading has any unread word or number, other than a group's 0, 1 or 2."""
    if guess.percent:
        return _PERCENTAGES
    unread = {*guess.words[1:], *headers.analyse(_bracket(guess.column)).rest} - {"0", "1", "2"}
    return _UNREAD_EVENTS if unread else ""


def _with_strays(guesses: list[Guess]) -> list[Guess]:
    """A lone mean or n with further words, such as "N analysed", joins its group's results if they lack one."""
    sets, strays = by_owner(guesses), {}
    for ((group, wording), (first, *others)), (host, own) in product(sets.items(), repeat=2):
        if others or first.describes_people or host[0] != group or not set(host[1]) < set(wording):
            continue
        roles = {each.role for each in own}
        if first.role == "n" and "n" not in roles and roles & {*SPREADS, *RESULTS[1:]}:
            strays[host, "n"] = first
        has_end = any(each.role in MEANS and each.time != "pre" for each in own)
        if first.role in MEANS[:3] and not has_end and roles & {*SPREADS, *MEANS}:
            strays[host, "mean"] = first
    doubt = "These headings have words that were not understood. Check that they are the right columns."
    joined = {each.column: replace(each, words=host[1], doubt=doubt) for (host, _), each in strays.items()}
    return [joined.get(each.column, each) for each in guesses]


def _with_suffixes(guesses: list[Guess]) -> list[Guess]:
    """Headings such as meanx, sdx and nx show their statistic only by sharing the rest."""
    names = {squash(guess.column): guess for guess in guesses}
    better = {}
    for name, guess in names.items():
        for form in ("{}" + name.removeprefix("mean"), name.removesuffix("mean") + "{}"):
            spreads = {form.format("sd"), form.format("se")} & names.keys()
            if not guess.role and form.format("mean") == name and spreads:
                for role in ("mean", "sd", "se", "n"):
                    if other := names.get(form.format(role)):
                        rest = read_heading(form.format(" mean "))
                        better[other.column] = replace(rest, column=other.column, role=role)
    return [better.get(guess.column, guess) for guess in guesses]


def _with_bare_means(guesses: list[Guess]) -> list[Guess]:
    """Beside "Baseline SD", a column headed "Baseline" is the mean."""

    def place(guess: Guess) -> object:
        """Return a key that is equal for columns about the same variable, group and time point."""
        return guess.time, guess.group, guess.words, guess.follow_up, guess.visit

    lacking = {place(each) for each in guesses if each.role in SPREADS and (each.time or each.group)}
    lacking -= {place(each) for each in guesses if each.role in MEANS}
    return [
        replace(each, role="mean") if not each.role and place(each) in lacking else each for each in guesses
    ]


def _with_visits(guesses: list[Guess]) -> list[Guess]:
    """Of numbered visits, the first is taken as before treatment and the second as after."""
    visits = sorted({guess.visit for guess in guesses if guess.visit and guess.role in RESULTS})
    times = dict(zip(visits, ("pre", "post"), strict=False)) if len(visits) > 1 else {}
    return [
        replace(guess, time=guess.time or times[guess.visit])
        if guess.visit in times
        else replace(guess, words=(*guess.words, guess.visit), visit="")
        if guess.visit
        else guess
        for guess in guesses
    ]


def by_owner(guesses: list[Guess]) -> Sets:
    """The columns that seem to be of one arm or outcome, by its group and its words."""
    sets = defaultdict(list)
    for guess in guesses:
        sets[guess.group, guess.words].append(guess)
    return dict(sets)


def effect_columns(sample: pd.DataFrame) -> tuple[Mapping[str, str], str]:
    """By role, the columns of a reported effect, and the scale that its heading names."""
    found: dict[str, str] = {}
    scale = ""
    for name in sample.columns:
        if (standard := headers.summary_name(name) or "") in columns.ESTIMATES:
            found.setdefault(standard, name)
    for name in (name for name in sample.columns if name not in found.values() and is_numeric(sample[name])):
        guess, word = read_heading(name), squash(re.sub(r"['’]s\b", "", headers.without_unit(name)))
        word = word.removeprefix("adjusted")
        if word in _EFFECTS and found.keys().isdisjoint(EFFECTS):
            scale = _EFFECTS[word]
            found["effect_ratio" if scale in RATIO_SCALES else "effect"] = name
        elif word == "v":
            found.setdefault("effect_variance", name)
        elif guess.role in _ABOUT_EFFECT and not guess.group and "".join(guess.words) in ("", *_EFFECTS):
            found.setdefault(_ABOUT_EFFECT[guess.role], name)
    if (ratio := found.get("effect_ratio")) and ratio != "effect_ratio":
        # The SE of a ratio is of use only on the log scale.
        found.pop("effect_variance", None)
        if not re.search("(?i)log|ln", found.get("effect_se", "log")):
            del found["effect_se"]
        # With no interval, HR is more likely a heart rate.
        if len(found) == 1 and not any(map(limits_in, filled(sample[ratio]))):
            return {}, ""
    return {role: name for role, name in found.items() if found.keys() & set(EFFECTS) or name == role}, scale
