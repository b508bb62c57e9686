#!/bin/sh
# Numba reads only a cache that it can also write, so the image's kernels are copied to a writable place, once for each
# build. On a processor unlike the builder's, Numba compiles them again and keeps them there.
build=$(ls /opt/lasso/kernels)

copy_to() {
    # The rename comes last, so that an interrupted copy is never used.
    mkdir -p "$1" && part=$(mktemp -d "$1/part.XXXXXX") && cp -R "/opt/lasso/kernels/$build/." "$part" \
        && mv -T "$part" "$1/$build"
}

for cache in "$LASSO_DATA_DIR/kernels" /dev/shm/kernels; do
    [ -n "$NUMBA_CACHE_DIR" ] && break
    [ -d "$cache/$build" ] || copy_to "$cache" 2>/dev/null
    [ -w "$cache/$build" ] && export NUMBA_CACHE_DIR="$cache/$build"
done
exec "$@"
