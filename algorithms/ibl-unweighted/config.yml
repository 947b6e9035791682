class: UnweightedIBL
summary: IBL's pool, with bits drawn at random and not weighted.
citation: Ng, Tian et al., "Incremental Hash-Bit Learning for Semantic Image Retrieval in Nonstationary Environments", 2019
family: streaming
supervision: labels
build:
  bits: dataset
  regulariser: 0.4
