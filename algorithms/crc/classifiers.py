"""The classifiers that CRC predicts with. Classes are numbered from 0."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

from hashbench import Skip


class Classifier:
    """On static data, the better of linear discriminants and a network. On a stream, kernel ridge regression."""

    def __init__(self, x: np.ndarray, y: np.ndarray, classes: int, streaming: bool, seed: int) -> None:
        held_out = len(y) // 10
        training_classes = len(np.unique(y[held_out:]))
        if not held_out or not 2 <= training_classes < len(y) - held_out:
            raise Skip(f"{len(y)} labels in {classes} classes are too few to train a classifier")
        self.mean = x.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.scale = np.float32(1 / max((x[:10_000] - self.mean).std(axis=0).mean(), 1e-15))
        x = self.standardised(x)
        self.model = kernel_ridge(x, y, classes, seed) if streaming else better_of_two(x, y, held_out, seed)

    def standardised(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean) * self.scale

    def predict(self, x: np.ndarray) -> np.ndarray:
        outputs = self.model.predict(self.standardised(x))
        return outputs.argmax(axis=1) if outputs.ndim == 2 else outputs


def better_of_two(x: np.ndarray, y: np.ndarray, held_out: int, seed: int) -> Any:
    """Shrunk linear discriminants or a network with one hidden layer, by their accuracy on the first rows."""
    epochs = int(np.clip(300_000 // len(y), 8, 200))
    network = MLPClassifier([512], alpha=0.1, max_iter=epochs, random_state=seed)
    models = [LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1), network]
    accuracies = [model.fit(x[held_out:], y[held_out:]).score(x[:held_out], y[:held_out]) for model in models]
    return models[np.argmax(accuracies)].fit(x, y)


def kernel_ridge(x: np.ndarray, y: np.ndarray, classes: int, seed: int) -> Any:
    """A regression of centred one-hot labels on 128 principal axes, with a Gaussian kernel."""
    axes = PCA(min(128, *x.shape), svd_solver="randomized", iterated_power=2, random_state=seed)
    regression = KernelRidge(0.1, kernel="rbf", gamma=0.5 / max(x.var(axis=0).sum(), 1e-15))
    targets = np.eye(classes, dtype=np.float32)[y]
    return make_pipeline(axes, regression).fit(x, targets - targets.mean(axis=0))
