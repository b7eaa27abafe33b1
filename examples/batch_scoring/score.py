"""Classifies many images on Dask workers, with a model that is compiled once.

    pip install "dask[distributed]"
    python examples/batch_scoring/score.py examples/digits/model.onnx images.npy digits.npy

A session pickles as its compiled artifact, so the workers only load it.
"""

import argparse

import numpy as np
from distributed import Client, LocalCluster
from numpy.typing import NDArray

import braze

BATCH = 256


def classify(images: NDArray[np.uint8], session: braze.Session) -> NDArray[np.int64]:
    [digits] = session.run(["digit"], {"pixels": images})
    return np.asarray(digits)


def count_compilations(session: braze.Session) -> int:
    return session.report()["compilations"]


def score(client: Client, model: str, images: NDArray[np.uint8]) -> NDArray[np.int64]:
    # Dask gives each worker its share of the cores, so the session takes no more of them.
    session = braze.Session(model, threads=1)
    shared = client.scatter(session, broadcast=True, hash=False)
    batches = np.array_split(images, len(images) // BATCH + 1)
    digits = np.concatenate(client.gather(client.map(classify, batches, session=shared)))

    counts = [
        client.submit(count_compilations, shared, workers=[worker], pure=False)
        for worker in client.nthreads()
    ]
    print(f"classified {len(digits)} images; compilations by worker: {client.gather(counts)}")
    return digits


def main() -> None:
    parser = argparse.ArgumentParser(description="Classifies images on a local Dask cluster.")
    parser.add_argument("model")
    parser.add_argument("images", help="a .npy file of uint8[n, 8, 8]")
    parser.add_argument("digits", help="the .npy file to write")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()

    cluster = LocalCluster(
        host="127.0.0.1",
        n_workers=arguments.workers,
        threads_per_worker=1,
        dashboard_address=None,
        # Even without a dashboard, the scheduler would take a fixed port for its status pages.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        np.save(arguments.digits, score(client, arguments.model, np.load(arguments.images)))


if __name__ == "__main__":
    main()
