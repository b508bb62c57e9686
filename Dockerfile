# Any glibc Linux with Python 3.14, its venv module, and useradd.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS build
COPY . /src
RUN python3 -m venv /opt/lasso \
    && /opt/lasso/bin/pip install --no-cache-dir --constraint /src/constraints.txt '/src[postgres,dask]'
# The kernels are compiled for this machine's processor, and named for this build; see docker-entrypoint.sh.
RUN NUMBA_CACHE_DIR="/opt/lasso/kernels/$(date -u +%Y%m%dT%H%M%S)" /opt/lasso/bin/python -c 'import solver; solver.warm_up()' \
    && chmod -R a+rX /opt/lasso/kernels \
    && install -m 755 /src/docker-entrypoint.sh /opt/lasso/bin/

FROM ${BASE_IMAGE}
# Group 0 may write too, for platforms that assign their own user id.
RUN useradd --uid 10001 --home-dir /data --shell /usr/sbin/nologin lasso \
    && install -d -o lasso -g 0 -m 770 /data
COPY --from=build /opt/lasso /opt/lasso
ENV PATH=/opt/lasso/bin:$PATH LASSO_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["lasso-service", "serve", "--host", "0.0.0.0"]
