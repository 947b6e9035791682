summary: The comparison of Cai, Gu and Wang, with their study of code length.
parts:
  - algorithms: [exact, lsh, isoh, dlbh, dpsh, ssdh, crc]
    datasets: [tiny-imagenet-partial, tiny-imagenet-full, cifar10, mnist]
  - algorithms: [dlbh]
    datasets: [tiny-imagenet-partial]
    k: [100]
    set:
      bits: [16, 20, 24, 28, 36] # the first part has 32
