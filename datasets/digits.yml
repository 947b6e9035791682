summary: scikit-learn's 8x8 digits, small enough for a first run.
collection: digits
bits: 24
labelled: 0.1
validation_from: test
