collection: clusters.hdf5
bits: 16
labelled: 0.25
