# The image that every method builds on: Python, NumPy and Numba.
# BASE_IMAGE is any image in which the command PYTHON is 3.13 or later and has its venv module. For an offline build,
# wheels/ holds a wheelhouse and PIP_OPTIONS is --no-index; the first stage keeps those wheels out of the final image.
ARG BASE_IMAGE=docker.io/library/python:3.14-slim

FROM ${BASE_IMAGE} AS libraries
ARG STAGE=stage
LABEL hashbench.image=${STAGE}
ARG PYTHON=python3
ARG PIP_OPTIONS=
RUN ${PYTHON} -c 'import sys; sys.version_info >= (3, 13) or sys.exit(f"the base image has Python {sys.version}, expected 3.13 or later")'
COPY wheels /wheels
COPY requirements.txt constraints.txt /opt/hashbench/
RUN mkdir /opt/hashbench/package && ${PYTHON} -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir --only-binary :all: ${PIP_OPTIONS} --find-links /wheels \
      --constraint /opt/hashbench/constraints.txt --requirement /opt/hashbench/requirements.txt

FROM ${BASE_IMAGE}
COPY --from=libraries /opt /opt
ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin PYTHONPATH=/opt/hashbench/package
