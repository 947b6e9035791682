# Adds a method's requirements.txt. A library that the method pins itself is left out of constraints.txt.
# DEVICE is cpu or gpu. It says which build of PyTorch is in wheels/, or is found through PIP_OPTIONS.
# The host keeps the versions that the build prints, and adds them to constraints.txt when it builds this image again.
ARG BASE_IMAGE

FROM ${BASE_IMAGE} AS libraries
ARG STAGE=stage
LABEL hashbench.image=${STAGE}
ARG DEVICE
ARG PIP_OPTIONS=
USER root
COPY wheels /wheels
COPY requirements.txt constraints.txt /tmp/
RUN pip install --no-cache-dir ${PIP_OPTIONS} --find-links /wheels \
      --constraint /tmp/constraints.txt --requirement /tmp/requirements.txt \
 && pip freeze | sed -n 's/^[^ ]*==[^ ]*$/hashbench-pin &/p'

FROM ${BASE_IMAGE}
USER root
RUN rm -r /opt/venv
COPY --from=libraries /opt/venv /opt/venv
