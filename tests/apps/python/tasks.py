"""Usage: python tasks.py SCENE ADDRESS [uvloop]. Trouble among asyncio's tasks.

It prints `ready` once the scene is staged, and ends with its input. A task's name says what it
does. FIX may have code, which each scene runs where a user would put it.
"""

import ast
import asyncio
import contextlib
import os
import sys
import threading
import time

import redis.asyncio

FIX = os.environ.get("FIX")
tasks = []


def start(name, count, work):
    tasks.extend(asyncio.create_task(work(), name=f"{name}-{number}") for number in range(count))


def blocking_client(url, size):
    pool = redis.asyncio.BlockingConnectionPool.from_url(url, max_connections=size, timeout=None)
    return redis.asyncio.Redis(connection_pool=pool)


async def deadlock(url, limit=None, in_a_task=False):
    """Each holder wants a second connection of the same pool."""
    client = blocking_client(url, 3)
    all_hold = asyncio.Barrier(4)

    async def checkout():
        async with client.pipeline() as pipe:
            await pipe.watch("stock")
            await all_hold.wait()
            async with asyncio.timeout(limit):
                read = client.get("cart")
                await (asyncio.gather(read) if in_a_task else read)  # waits here

    start("holder", 3, checkout)
    await all_hold.wait()
    start("waiter", 2, lambda: client.get("cart"))
    await asyncio.sleep(0.2)


async def timed_deadlock(url):
    await deadlock(url, limit=3600)


async def deadlock_through_gather(url):
    await deadlock(url, in_a_task=True)


async def abandoned_lock(url):
    """The holder has left without releasing a lock that never expires."""
    client = redis.asyncio.Redis.from_url(url)
    await client.lock("invoices").acquire()
    start("waiter", 3, lambda: client.lock("invoices").acquire())
    await asyncio.sleep(0)


async def cluster(url):
    client = redis.asyncio.RedisCluster.from_url(url, max_connections=9)
    await client.initialize()
    start("consumer", 2, lambda: client.blpop("jobs", 3600))
    await asyncio.sleep(0)


async def turned_away(url):
    """The plain pool raises at its limit, and blocking commands have filled it."""
    names = {"redis": redis, "url": url}
    names["pool"] = redis.asyncio.ConnectionPool.from_url(url, max_connections=3)
    exec(FIX or "", names)
    client = redis.asyncio.Redis(connection_pool=names["pool"])

    has_outcome = asyncio.Event()

    async def consume():
        try:
            while True:
                await client.blpop("jobs", 2)
                if FIX:
                    has_outcome.set()
        except redis.ConnectionError:
            await redis.asyncio.from_url(url).incr("refused")
            has_outcome.set()

    start("consumer", 4, consume)
    await has_outcome.wait()


async def bursts(url, calls=30):
    """Each gather may want more connections than there are, but only for a moment."""
    client = redis.asyncio.from_url(url, max_connections=10)

    async def read_page():
        await asyncio.gather(*(client.get("cart") for _ in range(calls)), return_exceptions=True)

    async def serve():
        while True:
            await read_page()
            await asyncio.sleep(0.1)

    await read_page()
    start("server", 1, serve)


async def small_bursts(url):
    await bursts(url, calls=9)


def render_invoice():
    time.sleep(3600)  # blocks here


async def healthy(url):
    client = blocking_client(url, 4)

    async def browse():
        while True:
            await client.incr("visits")
            await asyncio.sleep(0.01)

    start("browser", 3, browse)
    await asyncio.sleep(0.2)


async def blocked(url):
    await healthy(url)

    async def invoice():
        if not FIX:
            render_invoice()
        code = compile(FIX, "fix", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        await eval(code, {"asyncio": asyncio, "work": render_invoice})

    start("invoice", 1, invoice)


async def main(scene, address):
    await globals()[scene.replace("-", "_")](f"redis://{address}")
    print("ready", flush=True)
    await asyncio.Event().wait()


def end_with_input():
    with contextlib.suppress(OSError):
        sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=end_with_input, daemon=True).start()
    if "uvloop" in sys.argv:
        import uvloop

        uvloop.run(main(*sys.argv[1:3]))
    asyncio.run(main(*sys.argv[1:3]))
