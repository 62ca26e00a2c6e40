"""Usage: python shop.py SCENE ADDRESS. It prints `ready` once started, and ends with its input."""

import contextlib
import random
import socket
import sys
import threading
import time

import redis


def repeat(work, gap=0.02):
    """Does the work again and again on a thread of its own."""

    def loop():
        while True:
            with contextlib.suppress(redis.RedisError):
                work()
            time.sleep(gap)

    threading.Thread(target=loop, daemon=True).start()


def steady(url):
    client = redis.Redis.from_url(url)
    client.get("cart")
    repeat(lambda: client.get("cart"))


def cache(url):
    """Reads a cluster's pages, some far more often than others, and fills in those that it lacks."""
    client = redis.RedisCluster.from_url(url, socket_timeout=2)

    def request():
        key = f"page:{int(100_000 * random.random() ** 6)}"
        if client.get(key) is None:
            client.set(key, "p" * 1000, ex=random.randrange(1800, 3600))

    for _ in range(4):
        repeat(request, gap=0.05)


def idle_after_a_burst(url):
    """A full pool whose connections all last ran EXEC, as redis-py's pipelines leave them."""
    client = redis.Redis.from_url(url)
    pipelines = [client.pipeline() for _ in range(12)]
    for pipeline in pipelines:
        pipeline.watch("stock")
    for pipeline in pipelines:
        pipeline.multi()
        pipeline.get("stock").execute()
    return client


def client_per_request(url):
    clients = []

    def request():
        clients.append(redis.Redis.from_url(url))
        clients[-1].get("cart")

    repeat(request, gap=0.07)


def cpu_bound(url):
    """Jobs that compute keep the interpreter's lock from the thread that talks to Redis."""
    steady(url)
    for _ in range(4):
        repeat(lambda: sum(number * number for number in range(2_000_000)), gap=0)


def out_of_step(url):
    """One reply is never read, so each later command gets the reply to the one before."""
    connection = redis.ConnectionPool.from_url(url).get_connection()
    connection.send_command("GET", "cart")

    def request():
        connection.read_response()
        connection.send_command("GET", "cart")

    repeat(request, gap=0.2)


def subscriber(url):
    subscription = redis.Redis.from_url(url, socket_keepalive=False).pubsub()
    subscription.subscribe("news")
    subscription.get_message(timeout=None)
    return subscription


def one_client_for_everything(url):
    """A single-connection client has a lock, so the callers' commands never reach the server."""
    client = redis.Redis.from_url(url, single_connection_client=True, socket_timeout=None)
    repeat(lambda: client.blpop("jobs"))
    while not redis.Redis.from_url(url).info()["blocked_clients"]:
        time.sleep(0.02)
    web = socket.create_server(("127.0.0.1", 0))
    repeat(lambda: web.accept()[0].sendall(client.get("cart") or b"empty"))
    return [socket.create_connection(web.getsockname()) for _ in range(6)]


SCENES = {
    "subscriber": subscriber,
    "one-client-for-everything": one_client_for_everything,
    "steady": steady,
    "cache": cache,
    "idle-after-a-burst": idle_after_a_burst,
    "client-per-request": client_per_request,
    "cpu-bound": cpu_bound,
    "out-of-step": out_of_step,
}

if __name__ == "__main__":
    scene, address = sys.argv[1:]
    kept_open = SCENES[scene](f"redis://{address}")
    print("ready", flush=True)
    sys.stdin.read()
