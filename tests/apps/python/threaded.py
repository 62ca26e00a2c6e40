"""Usage: python threaded.py SCENE ADDRESS [gevent]. Trouble in redis-py's pools, among threads.

It prints `ready` once the scene is staged, and ends with its input. A thread's name says what it
does. FIX may have code, which each scene runs where a user would put it.
"""

import sys

if "gevent" in sys.argv:
    from gevent import monkey

    monkey.patch_all()

import contextlib
import os
import select
import threading
import time

import redis

FIX = os.environ.get("FIX")
SECRET = "hunter2-secret"
queued = []
abandoned = []


def start(name, count, work):
    for number in range(count):
        threading.Thread(target=work, name=f"{name}-{number}", daemon=True).start()


def blocking_client(url, size):
    pool = redis.BlockingConnectionPool.from_url(url, max_connections=size, timeout=None)
    exec(FIX if FIX and FIX.startswith("pool") else "", {"pool": pool})
    return redis.Redis(connection_pool=pool)


def await_waiters(count):
    """Until that many have called `queue_for`, and have had time to reach the queue."""
    while len(queued) < count:
        time.sleep(0.01)
    time.sleep(0.2)


def queue_for(client):
    queued.append(client)
    with contextlib.suppress(redis.ConnectionError):
        client.set(SECRET, SECRET)  # waits here


def deadlock(url):
    carts, stock = blocking_client(url, 2), blocking_client(url, 2)
    all_hold = threading.Barrier(4)

    def transfer(source, target):
        with source.pipeline() as pipe:
            pipe.watch(SECRET)
            all_hold.wait()
            queue_for(target)

    start("carts", 2, lambda: transfer(carts, stock))
    start("stock", 2, lambda: transfer(stock, carts))
    await_waiters(4)
    start("waiter", 3, lambda: queue_for(carts))
    await_waiters(7)


def leak(url):
    client = blocking_client(url, 4)
    for _ in range(4):
        if FIX and not FIX.startswith("pool"):
            exec(FIX, {"client": client, "key": "stock"})
        else:
            abandoned.append(client.pipeline())
            abandoned[-1].watch("stock")
    start("waiter", 3, lambda: queue_for(client))
    await_waiters(3)


def lost(url):
    """Nothing at all refers to these connections but their pool."""
    client = blocking_client(url, 4)
    for _ in range(4):
        client.connection_pool.get_connection()
    return client


def slow_holders(url):
    client = blocking_client(url, 3)
    all_hold = threading.Barrier(4)

    def report():
        pipes = {"report": [client.pipeline()]}
        pipes["report"][0].watch("stock")
        all_hold.wait()
        time.sleep(3600)  # holds here

    start("holder", 3, report)
    all_hold.wait()
    start("waiter", 2, lambda: queue_for(client))
    await_waiters(2)


def saturated(url):
    """Healthy, but with far more callers than connections."""
    client = blocking_client(url, 4)

    def serve():
        while True:
            client.get("cart")
            with client.pipeline() as pipe:
                pipe.watch("stock")
                time.sleep(0.002)

    start("worker", 16, serve)


def kept_lock(url):
    client = redis.Redis.from_url(url)
    is_taken = threading.Event()

    def settle():
        with client.lock(SECRET):
            is_taken.set()
            time.sleep(3600)

    start("holder", 1, settle)
    is_taken.wait()
    start("waiter", 3, settle)
    time.sleep(0.5)


def cluster(url):
    client = redis.RedisCluster.from_url(url, max_connections=9)
    for number in range(50):
        client.get(f"cart:{number}")
    return client


SCENES = {
    "deadlock": deadlock,
    "leak": leak,
    "lost": lost,
    "slow-holders": slow_holders,
    "saturated": saturated,
    "kept-lock": kept_lock,
    "cluster": cluster,
}

if __name__ == "__main__":
    kept_open = SCENES[sys.argv[1]](f"redis://{sys.argv[2]}")
    print("ready", flush=True)
    # Unlike a read, this lets gevent run the others.
    select.select([sys.stdin], [], [])
