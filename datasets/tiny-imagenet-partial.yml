summary: Tiny ImageNet's ResNet features, with a tenth of each class labelled.
collection: tiny-imagenet-resnet
bits: 32
labelled: 0.1
validation_from: test
caveat: A stock backbone has seen ImageNet's labels, so its features know more than this split's labels tell.
