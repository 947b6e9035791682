class: ScaNN
summary: Inverted lists of 4-bit product codes with refinement, by its authors.
citation: Guo et al., "Accelerating Large-Scale Inference with Anisotropic Vector Quantization", ICML 2020
link: https://arxiv.org/abs/1908.10396
family: vector index
python: "3.13" # the newest that ScaNN has wheels for
modes: [static]
distances: [euclidean, angular, ip]
build:
  lists: 0.8 # times the square root of the number of rows
  piece: [2, 4] # values for each four bits of a code
  row_bits: 32 # for each value that refinement reads: 8 or 32
search:
  nprobe: [4, 7, 10, 14, 19, 26, 35, 50, 70, 150]
  refine: [3, 5, 8, 16, 40] # candidates for each of the k answers
