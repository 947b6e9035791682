summary: MS COCO's 80 labels, by DeepHash-pytorch's lists, with 5,000 queries and 10,000 labelled images.
collection: coco-resnet
headline: map@5000
