"""A WSGI application for gunicorn. REDIS names its server, and the path /leak loses a connection."""

import os

import redis

pool = redis.BlockingConnectionPool.from_url(
    f"redis://{os.environ['REDIS']}", max_connections=4, timeout=None
)
client = redis.Redis(connection_pool=pool)
abandoned = []


def application(environment, start_response):
    if environment["PATH_INFO"] == "/leak":
        pipeline = client.pipeline()
        pipeline.watch("stock")
        abandoned.append(pipeline)
    else:
        client.get("cart")
    start_response("200 OK", [])
    return [b""]
