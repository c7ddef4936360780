# docker build .                    the CPU image
# docker build --target cuda .      the CUDA image
# docker build --target convert .   with PyTorch, to install a model that has only pytorch_model.bin

FROM python:3.14-slim AS base
ENV PIP_NO_CACHE_DIR=1
RUN useradd --uid 10001 --create-home tolka && install -d -o tolka -g tolka /data /downloads
COPY pyproject.toml README.md /src/
COPY models /src/models
COPY service /src/service
COPY training /src/training
RUN pip install '/src[redis]'
ENV TOLKA_HOST=0.0.0.0 TOLKA_PORT=8000 TOLKA_HOME=/data/tolka HF_HOME=/data/hub NUMBA_CACHE_DIR=/data/kernels
VOLUME /data
EXPOSE 8000
# The first start downloads the model.
HEALTHCHECK --start-period=15m --interval=15s --timeout=5s \
    CMD python -c "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['TOLKA_PORT'])); c.request('GET', '/health'); exit(c.getresponse().status != 200)"
ENTRYPOINT ["tolka"]
CMD ["serve"]

FROM base AS cuda
RUN pip uninstall --yes onnxruntime && pip install 'onnxruntime-gpu[cuda,cudnn]==1.32.0'
ENV TOLKA_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001

FROM base AS convert
RUN pip install '/src[convert]'
ENTRYPOINT ["tolka", "pull"]
CMD []
USER 10001

FROM base AS cpu
USER 10001
