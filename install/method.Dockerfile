# A method's image: the worker and the method's code, over what its Dockerfile and requirements.txt made of the base.
ARG BASE_IMAGE
ARG RUNTIME_IMAGE

FROM ${RUNTIME_IMAGE} AS runtime

FROM ${BASE_IMAGE}
COPY --from=runtime /opt/hashbench /opt/hashbench
COPY plugin /plugin
ENTRYPOINT ["/bin/sh", "-c", "exec /opt/venv/bin/python -P -m hashbench.runtime /opt/hashbench/kernels/*"]
