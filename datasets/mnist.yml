summary: MNIST's grey pixels, with 6,000 labels.
collection: mnist
bits: 24
labelled: 0.1
validation_from: test
