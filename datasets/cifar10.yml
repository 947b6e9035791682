summary: CIFAR-10's ResNet features, with 5,000 labels.
collection: cifar10-resnet
bits: 24
labelled: 0.1
validation_from: test
