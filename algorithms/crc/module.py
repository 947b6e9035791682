"""CRC, classification random coding: Cai, Gu and Wang, "A Revisit on Deep Hashings for Large-scale Content Based
Image Retrieval".

Each class has a distinct random code. A base image takes the code of its label and a query that of a classifier's
prediction, so this is the score that a supervised hasher must beat to be more than a classifier.

Departure: the paper's CRC needs every base label. Here unlabelled base images take their predicted class, and the
results say so. Choice: the classifier is the better, on held-out labelled images, of shrunk linear discriminants and
a network with one hidden layer, trained on at most 200,000 labelled images. On a stream it is the baseline
of a classifier that keeps learning: kernel ridge regression on 128 principal axes, fitted again at each chunk to that
chunk's labelled images and the 4,000 before them.
"""

import numpy as np
from classifiers import Classifier

from hashbench import Batch, Hasher, Skip

MAX_TRAINING_IMAGES, STREAM_MEMORY = 200_000, 4_000


class CRC(Hasher):
    def __init__(self, bits: int, seed: int) -> None:
        self.bits, self.seed, self.rng = bits, seed, np.random.default_rng(seed)

    def fit(self, batch: Batch) -> None:
        if batch.labels.ndim != 1:
            raise Skip("it needs one class for each image, and this data is multi-label")
        self.labelled_ids, self.labels, self.remembered = batch.labelled_ids[:0], batch.labels[:0], batch.x[:0]
        self.chunk(batch)

    def chunk(self, batch: Batch) -> None:
        self.labelled_ids = np.append(self.labelled_ids, batch.labelled_ids)
        self.labels = np.append(self.labels, batch.labels)
        classes, self.y = np.unique(self.labels, return_inverse=True)
        self.class_codes = self.distinct_random_codes(len(classes))
        x = np.vstack([self.remembered, batch.x[batch.labelled[-MAX_TRAINING_IMAGES:]]])
        self.classifier = Classifier(x, self.y[len(self.y) - len(x) :], len(classes), batch.streaming, self.seed)
        if batch.streaming:
            self.remembered = x[-STREAM_MEMORY:]

    def distinct_random_codes(self, count: int) -> np.ndarray:
        if count > 2**self.bits:
            raise Skip(f"{self.bits} bits cannot give {count} classes distinct codes")
        codes, to_draw = np.empty((count, self.bits), np.bool_), np.arange(count)
        while len(to_draw):
            codes[to_draw] = self.rng.random((len(to_draw), self.bits)) < 0.5
            _, first_of_each = np.unique(codes, axis=0, return_index=True)
            to_draw = np.setdiff1d(np.arange(count), first_of_each)
        return codes

    def encode(self, x: np.ndarray) -> np.ndarray:
        return self.class_codes[self.classifier.predict(x)]

    def encode_base(self, x: np.ndarray, first_id: int) -> np.ndarray:
        classes, rows = np.full(len(x), -1), self.labelled_ids - first_id
        here = (rows >= 0) & (rows < len(x))
        classes[rows[here]] = self.y[here]
        if (unlabelled := classes < 0).any():
            classes[unlabelled] = self.classifier.predict(x[unlabelled])
            self.note = "unlabelled base images are coded by their predicted class"
        return self.class_codes[classes]
