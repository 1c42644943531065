# The image of deploy/rayjob.yaml. From the repository's root:
#   docker build --file deploy/Dockerfile --tag studyrun:0.5.0 .
# torch's wheels bring their own CUDA libraries, so a node needs only NVIDIA's driver.
FROM python:3.14-slim

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /source/
COPY studyrun /source/studyrun
COPY studies /source/studies
COPY dashboards /source/dashboards
RUN pip install --no-cache-dir --constraint /source/constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode \
       --constraint /source/constraints.txt /source
COPY --chmod=755 deploy/studyrun-job /usr/local/bin/

RUN groupadd --gid 1000 studyrun && useradd --uid 1000 --gid 1000 --create-home studyrun
USER 1000:1000
WORKDIR /home/studyrun
