class: ICH
summary: A weighted vote of five BSPLH tables, each trained on one chunk.
citation: Ng, Tian, Lv, Yeung and Pedrycz, "Incremental Hashing for Semantic Image Retrieval in Nonstationary Environments", 2017
family: streaming
supervision: labels
build:
  bits: dataset
  regulariser: 0.4
  kept: 5
