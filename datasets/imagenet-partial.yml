summary: ILSVRC-2012's ResNet-50 features, with a tenth of each class labelled.
collection: imagenet-resnet
bits: 32
labelled: 0.1
validation_from: test
caveat: A stock backbone has seen ImageNet's labels, so its features know more than this split's labels tell.
