summary: Tiny ImageNet's ResNet features, with every image labelled.
collection: tiny-imagenet-resnet
bits: 32
labelled: 1.0
