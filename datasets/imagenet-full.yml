summary: ILSVRC-2012's ResNet-50 features, with every image labelled.
collection: imagenet-resnet
bits: 32
labelled: 1.0
validation_from: test
caveat: A stock backbone has seen ImageNet's labels, so its features know more than this split's labels tell.
