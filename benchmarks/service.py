"""Requests a second of `tabmill serve`, against the same stack around a scikit-learn pipeline.

    python benchmarks/service.py DATA_FOLDER [--table telco_churn] [--requests 20000] [--budget 15]

Each request holds one raw record. The clients keep their connections open, and share the machine
with the server. Every reply is compared with what the system predicts for the whole table at once.
"""

import argparse
import asyncio
import json
import multiprocessing
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scoring import cells_of
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import tabmill
from tabmill.serve.app import application
from tabmill.serve.server import listening, serve

CLIENTS = 32
SHARE_FOR_THE_PEER = 0.1


def fitted_pipeline(table, labels):
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    texts = make_column_selector(dtype_exclude="number")
    columns = make_column_transformer((encoder, texts), remainder="passthrough")
    return make_pipeline(columns, HistGradientBoostingClassifier(random_state=0)).fit(table, labels)


def pipeline_application(pipeline):
    async def predict(request):
        shares = pipeline.predict_proba(pd.DataFrame([await request.json()]))[0].tolist()
        return JSONResponse({"probabilities": dict(enumerate(shares))})

    return Starlette(routes=[Route("/predict", predict, methods=["POST"])])


def run_server(make, model, listener):
    serve(make(model), listener, lambda: None)


async def client(address, bodies, replies):
    reader, writer = await asyncio.open_connection(*address)
    for number, body in bodies:
        head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
        writer.write(head % len(body) + body)
        headers = await reader.readuntil(b"\r\n\r\n")
        length = int(headers.split(b"content-length:")[1].split()[0])
        replies[number] = await reader.readexactly(length)
    writer.close()


async def replies_to(address, bodies):
    replies, waiting = [None] * len(bodies), enumerate(bodies)
    await asyncio.gather(*(client(address, waiting, replies) for _ in range(CLIENTS)))
    return replies


def measured(make, model, table, count):
    """Requests a second, and how many replies equal the batch's answer."""
    records = [json.dumps(record).encode() for record in table.to_dict("records")]
    rows = np.arange(count) % len(records)
    bodies = [records[row] for row in rows]
    with listening("127.0.0.1", 0, None) as listener:
        context = multiprocessing.get_context("spawn")
        server = context.Process(target=run_server, args=(make, model, listener))
        server.start()
        address = listener.getsockname()
    try:
        asyncio.run(replies_to(address, bodies[:CLIENTS]))
        started = time.perf_counter()
        replies = asyncio.run(replies_to(address, bodies))
        rate = count / (time.perf_counter() - started)
    finally:
        server.terminate()
        server.join()
    given = np.array([list(json.loads(reply)["probabilities"].values()) for reply in replies])
    return rate, (np.abs(given - model.predict_proba(table)[rows]).max(axis=1) < 1e-9).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--table", default="telco_churn", help="a table with classes")
    parser.add_argument("--requests", type=int, default=20_000)
    parser.add_argument("--budget", type=float, default=15)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    entry, cells = cells_of(given.data, given.table)
    with tempfile.TemporaryDirectory() as folder:
        cells.write_csv(path := Path(folder, "train.csv"))
        model = tabmill.train(path, target=entry["target"], budget=given.budget)
        table = pd.read_csv(path, low_memory=False)
    labels = table.pop(entry["target"])
    # The pipeline gets only the columns that tabmill uses, and so no identifier.
    table = table[list(model.scorer.reading.inputs)]
    fewer = round(SHARE_FOR_THE_PEER * given.requests)
    systems = {
        "scikit-learn": (pipeline_application, fitted_pipeline(table, labels), table, fewer),
        "tabmill": (application, model, table, given.requests),
    }
    print("| service | requests | equal to the batch | a second | ratio |\n|---|" + "--:|" * 4)
    slowest = None
    for name, system in systems.items():
        rate, equal = measured(*system)
        slowest = slowest or rate
        print(f"| {name} | {system[-1]:,} | {equal:,} | {rate:,.0f} | {rate / slowest:.1f}x |")


if __name__ == "__main__":
    main()
