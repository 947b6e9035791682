summary: Tiny ImageNet with labels from 150 classes and queries from the other 50.
collection: tiny-imagenet-resnet
bits: 32
labelled: 0.1
validation_from: test
unseen: 0.25
caveat: A stock backbone has seen ImageNet's labels, so its features know more than this split's labels tell.
