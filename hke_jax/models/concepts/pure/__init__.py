"""The model of concepts, as pure functions on fixed shapes. `model` has its `init` and `step`.

It is a mixture model of the items, with a tree over the components. The words used throughout:

- A *leaf* is a component. Leaves live in a fixed number of *slots*, of which some are free.
- An item's *membership* is its posterior over a shortlist of leaves. Its *home* is the likeliest of them,
  and its *certainty* is that leaf's probability.
- A triplet's *pattern* is its true answer: position 0, 1 or 2 is odd, three leaves tie, or all share a leaf.
- A *lapse* is an answer given at random.
- A *cavity*, as in expectation propagation, is a belief with one answer's own message divided out.
- The *grain* is how much coarser the participant's concepts are than the features' clusters.
"""
