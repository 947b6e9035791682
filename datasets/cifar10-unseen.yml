summary: CIFAR-10 with labels from seven classes and queries from the other three.
collection: cifar10-resnet
bits: 24
labelled: 0.1
validation_from: test
unseen: 0.3
