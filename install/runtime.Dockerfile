# The worker, with its kernels compiled for one PROCESSOR. Each method's image copies it from here.
ARG BASE_IMAGE
FROM ${BASE_IMAGE}
ARG PROCESSOR
COPY package /opt/hashbench/package
RUN HASHBENCH_KERNELS=/opt/hashbench/kernels python -m hashbench.learning.kernels \
 && python -m compileall -q /opt/hashbench/package && chmod -R a+rX /opt/hashbench
