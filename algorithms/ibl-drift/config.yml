class: DriftIBL
summary: IBL that trains only when a drift test says that the data has changed.
citation: Ours, after the future work named in the IBL paper (Ng, Tian et al., 2019)
family: streaming
supervision: labels
build:
  bits: dataset
  regulariser: 0.4
  threshold: 3.0 # of the test, which gives about 1 while nothing changes
  settle: 5 # chunks to learn from after a change
