# One image serves as the server and as every worker, since Ray needs one version on all machines.
FROM python:3.11-slim AS build
# opengl-basisu has no wheel for arm64, so pip compiles it there.
RUN apt-get update && apt-get install --yes --no-install-recommends g++
WORKDIR /src
COPY . .
RUN python -m venv /opt/rayfarm \
    && /opt/rayfarm/bin/pip install --no-cache-dir --constraint constraints.txt ".[all]"

FROM python:3.11-slim
# The denoiser's wheels link against libatomic.
RUN apt-get update && apt-get install --yes --no-install-recommends libatomic1 \
    && rm -rf /var/lib/apt/lists/*
RUN groupadd --gid 1000 rayfarm && useradd --create-home --uid 1000 --gid 1000 rayfarm \
    && install --directory --owner rayfarm --group rayfarm /data /cache
COPY --from=build /opt/rayfarm /opt/rayfarm
ENV PATH=/opt/rayfarm/bin:$PATH RAYFARM_DATA_DIR=/data RAYFARM_CACHE_DIR=/cache
# By number, since Kubernetes cannot check `runAsNonRoot` against a name.
USER 1000:1000
WORKDIR /home/rayfarm
EXPOSE 8000
ENTRYPOINT ["rayfarm"]
CMD ["serve", "--host", "0.0.0.0"]
