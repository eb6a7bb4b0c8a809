"""Whatever is done in two tabs, in whatever order: every step can be taken back, and no review is lost."""

import json
from collections import defaultdict
from dataclasses import replace

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from metadid_core.importing import load_files, to_dataset
from metadid_core.model import PRESETS, Scenario
from metadid_core.results.sensitivity.scenarios import with_scenario
from metadid_core.review import OutcomeAnalysis, Review, edits, pool_outcomes, with_copied_settings
from metadid_core.studies import Dataset, Table, check
from pages.shared.examples import EXAMPLES
from pages.shared.persistence.storage import unpack_review
from pages.shared.persistence.workspace import Workspace, title_of
from pages.shell.navigation import read_link
from tests.tables import DATA, review_table

FILES = [load_files([DATA / "faults" / f"{name}.csv"]) for name in ("same_name", "post_only", "near_zero")]
FILES.append(to_dataset(review_table(3, (2, 0, 1, 0))))
TABS, PLACES = st.integers(0, 1), st.integers(0, 30)
SETTINGS = st.sampled_from(
    [{"scale": scale} for scale in ("relative", "absolute", "smd")]
    + [{"threshold": 0.1}, {"benefit": "higher"}, {"design_effects": True}, {"outcome": "pain"}, {"seed": 3}]
)


class Browser:
    """The rules of autosave.js, which tests/browser/test_persistence.py tries in a real one."""

    def __init__(self):
        self.records, self.written = {}, set()

    def receive(self, workspace):
        for write in json.loads(json.dumps(workspace.writes)):
            if (slot := write["record"]["slot"]) not in self.written:
                self.written.add(slot)
                self.records = {
                    other: record
                    for other, record in self.records.items()
                    if other != write["replaces"] and not other.startswith(write["series"])
                } | {slot: write["record"]}

    def reloaded(self, workspace):
        mine = workspace.record
        later = [
            r for r in self.records.values() if r["review"] == mine["review"] and r["time"] > mine["time"]
        ]
        if found := self.records.get(mine["slot"]) or (later and later[-1]):
            return Workspace.of(found)
        fresh = Workspace.of(mine, listed=workspace.listed)
        if workspace.listed:
            fresh.write()
        return fresh

    def reviews(self):
        return [unpack_review(record["data"], record["settings"]) for record in self.records.values()]


class TwoTabs(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.browser, self.workspaces, self.reviews = Browser(), [Workspace.of(), Workspace.of()], set()
        self.known = defaultdict(set)  # the records that each tab has opened or written

    def step(self, tab, act):
        """Act, check that Undo and Redo give back exactly the work before and after, and let the browser keep it."""
        workspace = self.workspaces[tab]
        before, steps = workspace.review, len(workspace.history.back)
        act(workspace)
        after = workspace.review
        if len(workspace.history.back) > steps:
            action = workspace.history.back[-1].action
            workspace.undo()
            assert (workspace.review, workspace.history.forward[-1].action) == (before, action)
            workspace.redo()
        assert workspace.review == after
        self.keep(workspace, changed=after != before)

    def keep(self, workspace, *, changed):
        earlier = dict(self.browser.records)
        self.browser.receive(workspace)
        if changed and workspace.listed and workspace.record["slot"] in self.browser.records:
            stored = self.browser.records[workspace.record["slot"]]
            assert unpack_review(stored["data"], stored["settings"]) == workspace.review
        (known := self.known[workspace is self.workspaces[1]]).add(workspace.record["slot"])
        # Another tab's work goes only to make way for a continuation of that very work.
        assert earlier.keys() - self.browser.records.keys() <= known

    def change(self, tab, make):
        before = (workspace := self.workspaces[tab]).review
        self.step(tab, lambda workspace: workspace.change(make(before.work), "the change"))
        assert workspace.review == before or workspace.review in self.browser.reviews()
        pairs = zip(before.outcomes, workspace.review.outcomes, strict=True)
        assert {at for at, (old, new) in enumerate(pairs) if old != new} <= {before.current}

    def revise(self, tab, make):
        before = (workspace := self.workspaces[tab]).review
        self.step(tab, lambda workspace: workspace.revise(make(before), "the change"))
        assert workspace.review == before or workspace.review in self.browser.reviews()

    @rule(
        tab=TABS,
        row=PLACES,
        column=st.sampled_from(["study_id", "n_control"]),
        text=st.sampled_from(["Alder", "41"]),
    )
    def edit(self, tab, row, column, text):
        def make(work):
            if not (ids := check(work.analysis.data).ids):
                return work
            found = edits.edit(work.analysis.data, {(row % len(ids), column): text})
            new = work.with_data(found.data, found.moved(ids))
            ticks = [[name in w.settings.exclude for name in check(w.analysis.data).ids] for w in (work, new)]
            assert ticks[0] == ticks[1]
            return new

        self.change(tab, make)

    @rule(tab=TABS, row=PLACES)
    def untick(self, tab, row):
        if not (ids := check(self.workspaces[tab].work.analysis.data).ids):
            return
        self.change(
            tab, lambda work: work.with_settings(exclude=[*work.settings.exclude, ids[row % len(ids)]])
        )

    @rule(tab=TABS, changes=SETTINGS)
    def set(self, tab, changes):
        self.change(tab, lambda work: work.with_settings(**changes))

    @rule(tab=TABS, preset=st.sampled_from(list(PRESETS)))
    def choose_priors(self, tab, preset):
        self.change(tab, lambda work: work.with_preset(preset))

    @rule(tab=TABS, name=st.sampled_from("ab"))
    def keep_scenario(self, tab, name):
        self.change(
            tab, lambda w: replace(w, scenarios=with_scenario(w.scenarios, Scenario(name, w.settings)))
        )

    @rule(tab=TABS)
    def load_scenario(self, tab):
        self.change(tab, lambda work: work.with_scenario(work.scenarios[0]) if work.scenarios else work)

    @rule(tab=TABS, data=st.sampled_from(FILES), add=st.booleans())
    def import_file(self, tab, data, add):
        if add:
            self.revise(tab, lambda review: review.with_more(data))
        else:
            self.step(tab, lambda workspace: workspace.begin(Review.from_data(data), "A file", "the import"))
            assert Review.from_data(data) in self.browser.reviews()

    @rule(tab=TABS, place=PLACES)
    def switch_outcome(self, tab, place):
        workspace = self.workspaces[tab]
        before = workspace.review, list(workspace.history.back), workspace.writes
        workspace.turn_to(place := place % len(workspace.review.outcomes))
        assert workspace.work is before[0].outcomes[place]
        assert (workspace.review, workspace.history.back, workspace.writes) == before

    @rule(tab=TABS, name=st.sampled_from(["pain", "Pain ", "Outcome 2", ""]))
    def add_outcome(self, tab, name):
        self.revise(tab, lambda review: review.with_outcome(name))

    @rule(tab=TABS, place=PLACES)
    def remove_outcome(self, tab, place):
        self.revise(tab, lambda review: review.without([place % len(review.outcomes)]))

    @rule(tab=TABS, ticks=st.booleans())
    def copy_settings(self, tab, ticks):
        before = self.workspaces[tab].review
        self.revise(tab, lambda r: with_copied_settings(r, range(len(r.outcomes)), ticks=ticks))
        for old, new in zip(before.outcomes, self.workspaces[tab].review.outcomes, strict=True):
            assert (new.analysis.data, new.settings.scale) == (old.analysis.data, old.settings.scale)
            assert (new.better, new.scenarios) == (old.better, old.scenarios)

    @rule(tab=TABS)
    def pool_outcomes(self, tab):
        def rows(review):
            return sum(len(data.table.rows) for data in review.datasets)

        if (before := self.workspaces[tab].review).several:
            self.revise(tab, lambda review: pool_outcomes(review, [0, 1], "pain"))
            assert rows(self.workspaces[tab].review) == rows(before)

    @rule(tab=TABS, answer=st.sampled_from(["yes", "no"]))
    def say_which_were_randomised(self, tab, answer):
        studies = edits.allocations_by_study(self.workspaces[tab].review.datasets)
        self.revise(tab, lambda review: review.with_allocations(dict.fromkeys(studies, answer)))
        assert not any("randomised" in work.questions for work in self.workspaces[tab].review.outcomes)

    @rule(tab=TABS, example=st.sampled_from(["recovery", "training"]))
    def follow_link(self, tab, example):
        self.reload(tab)
        work = OutcomeAnalysis.answered(read_link({"interval": "0.9", "example": example}))
        self.step(
            tab,
            lambda workspace: workspace.begin(
                Review.of(work), EXAMPLES[example].title, "the link", listed=False
            ),
        )

    @rule(tab=TABS)
    def reload(self, tab):
        old = self.workspaces[tab]
        self.workspaces[tab] = new = self.browser.reloaded(old)
        assert new.record["review"] == old.record["review"]
        if old.record["slot"] in self.browser.records or not old.listed:
            assert new.review == old.review
        self.keep(new, changed=False)

    @rule(tab=TABS, back=st.integers(1, 4), forward=st.integers(0, 4))
    def wander(self, tab, back, forward):
        workspace, trail = self.workspaces[tab], []
        for _ in range(min(back, len(workspace.history.back))):
            trail.append(workspace.review)
            workspace.undo()
            self.keep(workspace, changed=True)
        for expected in trail[::-1][:forward]:
            workspace.redo()
            assert workspace.review == expected
            self.keep(workspace, changed=True)

    @rule(tab=TABS, place=PLACES, action=st.sampled_from(["reopen", "reopen", "rename", "delete"]))
    def use_the_list(self, tab, place, action):
        if not (records := self.browser.records):
            return
        record = list(records.values())[place % len(records)]
        if action == "reopen":
            self.step(tab, lambda workspace: workspace.reopen(record))
            assert self.workspaces[tab].review == unpack_review(record["data"], record["settings"])
        elif action == "rename":
            record["title"] = "Renamed"
            self.workspaces[tab].renamed(record["slot"], "Renamed")
        else:
            del records[record["slot"]]
            self.reviews.discard(record["review"])
            self.workspaces[tab].deleted(record["slot"])
            self.keep(self.workspaces[tab], changed=False)
            assert record["slot"] not in self.browser.records

    @invariant()
    def every_outcome_can_be_told_from_the_others(self):
        for review in (workspace.review for workspace in self.workspaces if workspace.review.several):
            assert [review.place_of(name) for name in review.names] == list(range(len(review.names)))
            assert len({work.origin for work in review.outcomes}) == len(review.outcomes)

    @invariant()
    def no_review_leaves_the_list(self):
        listed = {record["review"] for record in self.browser.records.values()}
        assert listed >= self.reviews
        self.reviews = listed


TestTwoTabs = TwoTabs.TestCase
TestTwoTabs.settings = settings(
    max_examples=60, stateful_step_count=30, derandomize=True, database=None, deadline=None
)


def test_two_tabs_that_change_one_review_both_keep_their_version():
    browser, first = Browser(), Workspace.of()
    first.begin(Review.from_data(FILES[0]), "A", "the import")
    browser.receive(first)
    second = Workspace.of(first.record)
    for workspace, outcome in ((second, "sleep"), (first, "pain"), (second, "mood")):
        workspace.change(workspace.work.with_settings(outcome=outcome), "the outcome")
        browser.receive(workspace)
    assert sorted(review.names[0] for review in browser.reviews()) == ["mood", "pain"]


def test_a_change_that_the_browser_missed_goes_with_the_next_review():
    browser, workspace = Browser(), Workspace.of()
    workspace.change(workspace.work.with_settings(seed=5), "the seed")
    workspace.begin(Review.from_data(FILES[0]), "A", "the import")
    browser.receive(workspace)
    assert [review.work.settings.seed for review in browser.reviews()] == [5, 1]


def test_steps_that_leave_the_table_alone_do_not_count_against_the_memory_limit(monkeypatch):
    workspace = Workspace.of()
    table = workspace.work.analysis.data.table
    room_for_two = 2 * len(table.rows) * len(table.columns)
    monkeypatch.setattr("pages.shared.persistence.workspace.MOST_CELLS", room_for_two)
    for seed in range(2, 30):
        workspace.change(workspace.work.with_settings(seed=seed), "the seed")
    assert len(workspace.history.back) == 28
    for n in range(5):
        data = edits.edit(workspace.work.analysis.data, {(0, "n_control"): f"{n + 2}"}).data
        workspace.change(workspace.work.with_data(data), "the edit")
    assert len(workspace.history.back) == 2


def test_a_suggested_title_names_a_study_and_not_one_of_its_rows():
    table = Table(("study_id", "arm"), (("A", "Yoga"), ("A", "Pilates"), ("B", "Yoga")))
    assert title_of(Dataset(table)) == "A and others"
