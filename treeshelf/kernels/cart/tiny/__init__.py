"""Split eight tiny nodes at once, with a node in each lane.

Most of a full tree's nodes have only a few rows. Splitting one is a long chain of short steps,
each of which waits for the last, or for a branch that the processor has guessed wrongly. Eight
nodes of about the same size can take those steps together, in little more time than one.

It serves scalar nodes (see `split.workspace`). The splits are those that `split_node` would
make. Only the order in which the nodes are made differs, and `finish` numbers them afresh.
"""
