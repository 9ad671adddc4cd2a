# From the checkout: docker build -f k8s/Dockerfile -t IMAGE .
FROM python:3.11-slim-bookworm

# KubeRay's health probes call wget.
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

# No virtual environment: KubeRay starts Ray from a login shell, which resets PATH.
WORKDIR /opt/gridsa
COPY requirements.lock pyproject.toml README.md LICENSE ./
COPY dsa dsa
COPY cluster cluster
COPY jobs jobs
RUN pip install --no-cache-dir --constraint requirements.lock '.[papers]'

# Ray asks cloud metadata addresses who hosts it, unless it finds this file.
RUN useradd --create-home --uid 1000 ray && echo '{}' > /home/ray/ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled RAY_DATA_USAGE_DISABLED=1 \
    AWS_EC2_METADATA_DISABLED=true
USER 1000
