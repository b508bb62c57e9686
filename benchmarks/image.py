"""Build the image, and check that a model and the key survive from one container to the next on one volume.

    python -m benchmarks.image [--base IMAGE]

It needs root and buildah, but no container engine: each container is a chroot on this machine's network, and is told
to listen on 127.0.0.1. It ends with an error if anything is lost.
"""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.service.harness import COMPILE_SECONDS, ROOT, free_port, wait_for
from tests.service.samples import answer, fit

IMAGE = "localhost/lasso-service:trial"
USER = 10001
ENVIRONMENT = os.environ | {"STORAGE_DRIVER": "vfs", "BUILDAH_ISOLATION": "chroot"}


def buildah(*arguments: object) -> str:
    return subprocess.check_output(["buildah", *map(str, arguments)], env=ENVIRONMENT, text=True).strip()


@contextmanager
def container(volume: Path) -> Iterator[httpx.Client]:
    """A client, with its key, of a new container. At the end the container is killed and removed."""
    name, port = buildah("from", "--pull-never", IMAGE), free_port()
    buildah("config", "--volume", "/data-", name)  # buildah would mount a volume of its own over ours
    run = [
        "run",
        "--env",
        "LASSO_AUTH=on",
        "--volume",
        f"{volume}:/data",
        name,
        "docker-entrypoint.sh",
        "lasso-service",
    ]
    process = psutil.Popen(["buildah", *run, "serve", "--port", str(port)], env=ENVIRONMENT, stderr=subprocess.DEVNULL)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client:
            wait_for(lambda: _ready(client), COMPILE_SECONDS, 0.5)
            client.headers["Authorization"] = f"Bearer {buildah(*run, 'key')}"
            yield client
    finally:
        for child in reversed(process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()
        buildah("rm", name)


def _ready(client: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return client.get("/readyz").is_success
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--base", help="in place of the Dockerfile's BASE_IMAGE")
    base = parser.parse_args().base
    buildah("build", "--quiet", "--tag", IMAGE, *(["--build-arg", f"BASE_IMAGE={base}"] if base else []), ROOT)
    with tempfile.TemporaryDirectory() as directory:
        os.chown(directory, USER, 0)
        with container(Path(directory)) as first:
            model = fit(first)
            asked = {"model_id": model["model_id"], "X": [[1, 2, 3, 4, 5]]}
            predicted = answer(first.post("/predict", json=asked))
        with container(Path(directory)) as second:
            assert second.headers["Authorization"] == first.headers["Authorization"]
            assert answer(second.get(f"/models/{model['model_id']}")) == model
            assert answer(second.post("/predict", json=asked)) == predicted
    buildah("rmi", IMAGE)
    print("The key, the model and its prediction survived.")


if __name__ == "__main__":
    main()
