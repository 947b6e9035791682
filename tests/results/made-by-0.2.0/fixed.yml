collection: shapes.hdf5
bits: 8
labelled: 0.25
split: test
unseen: 0
disjoint: true
summary: Four clusters.
caveat: It is synthetic.
