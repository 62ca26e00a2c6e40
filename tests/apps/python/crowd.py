"""Usage: python crowd.py threads|tasks ADDRESS. A large process with a deadlock, for the benchmark.

It has three million objects, and 400 threads or 5,000 tasks at a pool of 50. It answers each line
of its input with the longest time, in milliseconds, for which it stood still since the line before.
"""

import asyncio
import sys
import threading
import time

import redis
import redis.asyncio

POOL_SIZE = 50
BEAT = 0.005
longest = 0.0


class Order:
    def __init__(self, number):
        self.lines = [number]


def threads(url):
    pool = redis.BlockingConnectionPool.from_url(url, max_connections=POOL_SIZE, timeout=None)
    client = redis.Redis(connection_pool=pool)
    all_hold = threading.Barrier(POOL_SIZE)

    def checkout():
        with client.pipeline() as pipe:
            pipe.watch("stock")
            all_hold.wait()
            client.get("cart")

    for _ in range(400):
        threading.Thread(target=checkout, daemon=True).start()
    while len(pool.pool.not_empty._waiters) < 400:
        time.sleep(0.05)


def tasks(url):
    pool = redis.asyncio.BlockingConnectionPool.from_url(
        url, max_connections=POOL_SIZE, timeout=None
    )
    client = redis.asyncio.Redis(connection_pool=pool)
    all_hold = asyncio.Barrier(POOL_SIZE)

    async def checkout():
        async with client.pipeline() as pipe:
            await pipe.watch("stock")
            await all_hold.wait()
            await client.get("cart")

    async def serve():
        await asyncio.gather(*(checkout() for _ in range(5000)))

    threading.Thread(target=lambda: asyncio.run(serve()), daemon=True).start()
    while len(pool._condition._waiters) < 5000:
        time.sleep(0.05)


def beat():
    global longest
    while True:
        before = time.monotonic()
        time.sleep(BEAT)
        longest = max(longest, time.monotonic() - before - BEAT)


if __name__ == "__main__":
    orders = [Order(number) for number in range(1_000_000)]
    globals()[sys.argv[1]](f"redis://{sys.argv[2]}")
    threading.Thread(target=beat, daemon=True).start()
    print("ready", flush=True)
    for _ in sys.stdin:
        time.sleep(4 * BEAT)
        print(longest * 1000, flush=True)
        longest = 0.0
