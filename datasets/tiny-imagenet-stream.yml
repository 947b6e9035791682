summary: Twenty of Tiny ImageNet's classes, and twenty more from step 6.
collection: tiny-imagenet-resnet
caveat: A stock backbone has seen ImageNet's labels, so its features know more than this stream's labels tell.
classes:
  - {count: 20}
  - {count: 20, appears: 6}
