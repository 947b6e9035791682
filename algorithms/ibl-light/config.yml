class: LightIBL
summary: IBL with a pool of bounded size.
citation: Ng, Tian et al., "Incremental Hash-Bit Learning for Semantic Image Retrieval in Nonstationary Environments", 2019
family: streaming
supervision: labels
build:
  bits: dataset
  regulariser: 0.4
  m: 1
