"""Any run of answers, edits, take-backs and restarts, against a plain record of what was said."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from hke_jax import Screen, Study, Tree
from hke_jax.storage.records import Reply
from tests.scripted import scripted
from tests.trees import random_tree

SIZE = 30
handles, turns = st.integers(0, 1), st.integers(0, 99)
items = st.lists(st.integers(0, SIZE - 1), min_size=1, max_size=4, unique=True)


def drifting(state, evidence):
    """Another tree after each update, so it depends on when the model learned, and not only on what."""
    own = random_tree([int(state[0]), evidence.screens.size], 8, SIZE)
    return Tree.of(own.parent, own.node_of_item, confidence=0.8)


STRATEGY = scripted(None)._replace(tree=drifting)


class Labelling(RuleBasedStateMachine):
    """The record is a list of `(key, what, arguments)`. A concept is known there by its first name."""

    def __init__(self):
        super().__init__()
        self.scratch, self.count = tempfile.TemporaryDirectory(), itertools.count()
        self.folder = Path(self.scratch.name) / "study"
        first = Study.create(self.folder, np.arange(SIZE, dtype=float)[:, None], strategy=STRATEGY)
        self.studies = [first, Study.open(self.folder, strategy=STRATEGY)]
        self.record = []

    def teardown(self):
        for study in self.studies:
            study.close()
        self.scratch.cleanup()

    def said(self):
        """The living concepts' names, each item's concept, and the concepts that each is out of."""
        names, heirs, places, firm, outs = {}, {}, {}, set(), {}

        def heir(concept):
            return heir(heirs[concept]) if concept in heirs else concept

        for _, what, concept, more in self.record:
            concept = heir(concept)
            if what == "rename":
                names[concept] = more
            elif what == "merge":
                heirs[more] = concept
                del names[more]
                for item, out in outs.items():
                    outs[item] = set(map(heir, out)) - {heir(places.get(item))}
            elif what == "marked":
                for item in set(more) - firm:
                    outs.setdefault(item, set()).add(concept)
                    if heir(places.get(item)) == concept:
                        del places[item]
            else:
                names.setdefault(concept, concept)
                for item in more:
                    if what == "accepted" and item in firm:
                        continue
                    if what == "stated":
                        firm.add(item)
                    elif heir(places.get(item)) != concept:
                        firm.discard(item)
                    places[item] = concept
                    outs[item] = set() if what == "stated" else outs.get(item, set()) - {concept}
        return names, {item: heir(concept) for item, concept in places.items()}, outs

    def concept(self, turn):
        names = self.said()[0]
        return list(names.items())[turn % len(names)]

    def new_name(self):
        return f"n{next(self.count)}"

    def node(self, study, name):
        [node] = [node for node, each in study.node_names().items() if each == name]
        return node

    def has_concepts(self):
        return bool(self.said()[0])

    @rule(handle=handles, chosen=items, turn=turns, is_new=st.booleans(), is_known=st.booleans())
    def label(self, handle, chosen, turn, is_new, is_known):
        study = self.studies[handle]
        concept, name = [self.new_name()] * 2 if is_new or not self.has_concepts() else self.concept(turn)
        if is_known:
            if number := study.set_labels(dict.fromkeys(chosen, name)):
                self.record.append((number, "stated", concept, chosen))
        else:
            study.tell_screens(
                [Screen("sort", chosen)],
                [[name.upper() if concept in self.said()[0] else name] * len(chosen)],
                "ann",
            )
            self.record.append((-study.log.last_answer("ann"), "sorted", concept, chosen))

    @precondition(has_concepts)
    @rule(handle=handles, kept=items, marked=items, turn=turns)
    def check(self, handle, kept, marked, turn):
        study, (concept, name) = self.studies[handle], self.concept(turn)
        if marked := [item for item in marked if item not in kept]:
            positions = list(range(len(kept), len(kept) + len(marked)))
            study.ledger.record("ann", [Reply(Screen("check", kept + marked, 1), positions, heading=[name])])
            key = -study.log.last_answer("ann")
            self.record += [(key, "accepted", concept, kept), (key, "marked", concept, marked)]

    @rule(handle=handles, turn=turns)
    def name_a_leaf(self, handle, turn):
        study, name = self.studies[handle], self.new_name()
        tree, labels = study.tree(), study.labels()
        leaves = [
            node
            for node in np.flatnonzero(tree.is_leaf & (tree.sizes > 0))[1:]
            if node not in study.node_names()
        ]
        if leaves := [node for node in leaves if not labels[tree.items_under(node)[0]]]:
            node = leaves[turn % len(leaves)]
            seen = study.curated().typical_items(node, 8).tolist()
            self.record.append((study.name_node(node, name), "accepted", name, seen))
            changed = [item for item in range(SIZE) if study.labels()[item] != labels[item]]
            assert changed == tree.items_under(node).tolist()

    @precondition(has_concepts)
    @rule(handle=handles, turn=turns)
    def rename(self, handle, turn):
        study, (concept, name), new = self.studies[handle], self.concept(turn), self.new_name()
        node = self.node(study, name)
        seen = [
            item for item in study.curated().typical_items(node, 8).tolist() if item not in self.said()[1]
        ]
        number = study.name_node(node, new)
        self.record += [(number, "accepted", concept, seen), (number, "rename", concept, new)]

    @precondition(has_concepts)
    @rule(handle=handles, chosen=items, turn=turns)
    def move(self, handle, chosen, turn):
        study, (concept, name) = self.studies[handle], self.concept(turn)
        if number := study.move_items(chosen, self.node(study, name)):
            self.record.append((number, "stated", concept, chosen))

    @precondition(lambda self: len(self.said()[0]) > 1)
    @rule(handle=handles, turn=turns)
    def merge(self, handle, turn):
        study, (kept, name), (gone, other) = self.studies[handle], self.concept(turn), self.concept(turn + 1)
        self.record.append(
            (study.merge_nodes([self.node(study, name), self.node(study, other)]), "merge", kept, gone)
        )

    @precondition(lambda self: self.record)
    @rule(handle=handles)
    def take_back_the_last(self, handle):
        study, key = self.studies[handle], self.record[-1][0]
        study.take_back(key) if key > 0 else study.ledger.undo("ann", -key)
        self.record = [each for each in self.record if each[0] != key]

    @rule(handle=handles)
    def learn(self, handle):
        study = self.studies[handle]
        study.tell(study.ask(1), [0])

    @rule(handle=handles, is_copied=st.booleans())
    def reopen(self, handle, is_copied):
        study = self.studies[handle]
        shown = study.labels(), study.tree().confidence.tolist()
        study.snapshot(copy := self.folder.with_name(self.new_name()))
        if is_copied:
            with Study.open(copy, strategy=STRATEGY) as opened:
                assert (opened.labels(), opened.tree().confidence.tolist()) == shown
        else:
            study.close()
            opened = self.studies[handle] = Study.open(self.folder, strategy=STRATEGY)
            assert (opened.labels(), opened.tree().confidence.tolist()) == shown

    @invariant()
    def labels_say_what_was_said(self):
        names, places, outs = self.said()
        for study in self.studies:
            curated = study.curated()
            labels, tree = curated.labels(), curated.tree
            assert sorted(curated.node_names.values()) == sorted(names.values())
            assert {item: labels[item] for item in places} == {
                item: (names[each],) for item, each in places.items()
            }
            assert not any(names.get(each) in labels[item] for item in outs for each in outs[item])
            assert len(set(tree.id)) == len(tree.id) and not np.isnan(tree.confidence).any()


TestLabelling = Labelling.TestCase
TestLabelling.settings = settings(
    max_examples=12,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=["generate"],
)
