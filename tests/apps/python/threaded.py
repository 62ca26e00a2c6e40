"""Usage: python threaded.py SCENE ADDRESS [VARIANT]. Trouble in redis-py's pools, among threads.

It prints `ready` once the scene is staged, and ends with its input. A thread's name says what it
does. FIX may have code, which each scene runs where a user would put it. The variants are
gevent, valkey, tls, django and sentinel.
"""

import sys

if "gevent" in sys.argv:
    from gevent import monkey

    monkey.patch_all()

import contextlib
import gc
import os
import select
import threading
import time
import traceback
import urllib.parse

if "valkey" in sys.argv:
    import valkey as redis
else:
    import redis

FIX = os.environ.get("FIX")
SECRET = "hunter2-secret"
queued = []
served = []
abandoned = []


def start(name, count, work):
    for number in range(count):
        threading.Thread(target=work, name=f"{name}-{number}", daemon=True).start()


def blocking_client(url, size):
    if "django" in sys.argv:
        return client_of_django(url, size)
    if "sentinel" in sys.argv:
        address = urllib.parse.urlsplit(url)
        sentinel = redis.Sentinel([(address.hostname, address.port)])
        return sentinel.master_for("shop", max_connections=size)
    if "tls" in sys.argv:
        url = url.replace("redis:", "rediss:") + "?ssl_cert_reqs=none&ssl_check_hostname=false"
    pool = redis.BlockingConnectionPool.from_url(url, max_connections=size, timeout=None)
    exec(FIX if FIX and FIX.startswith("pool") else "", {"pool": pool})
    return redis.Redis(connection_pool=pool)


def client_of_django(url, size):
    import django.conf
    import django_redis

    options = {
        "CONNECTION_POOL_CLASS": "redis.BlockingConnectionPool",
        "CONNECTION_POOL_KWARGS": {"max_connections": size},
    }
    cache = {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": url, "OPTIONS": options}
    django.conf.settings.configure(CACHES={"default": cache})
    return django_redis.get_redis_connection()


def threads_in(*functions):
    stacks = [traceback.walk_stack(frame) for frame in sys._current_frames().values()]
    names = [{frame.f_code.co_name for frame, _ in stack} for stack in stacks]
    return sum(called.issuperset(functions) for called in names)


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def await_waiters(count):
    """Until that many calls of `queue_for` are in the queue, or have left it."""
    if "gevent" in sys.argv:
        # A greenlet that has begun runs until it waits.
        wait_until(lambda: len(queued) >= count)
    else:
        wait_until(lambda: len(served) + threads_in("queue_for", "wait") >= count)


def queue_for(client):
    queued.append(client)
    with contextlib.suppress(redis.ConnectionError):
        client.set(SECRET, SECRET)  # waits here
    served.append(client)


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


def nested(url):
    """Each holder wants a second connection of the same pool."""
    client = blocking_client(url, 2)
    all_hold = threading.Barrier(2)

    def checkout():
        with client.pipeline() as pipe:
            pipe.watch(SECRET)
            all_hold.wait()
            if FIX:
                exec(FIX, {"pipe": pipe, "key": SECRET})
                served.append(client)
            else:
                queue_for(client)

    start("holder", 2, checkout)
    await_waiters(2)
    return client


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
        pipe = client.pipeline()
        pipe.watch("stock")
        pipe.connection = None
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


def await_lock(client, count):
    def settle():
        if FIX:
            with contextlib.suppress(redis.exceptions.LockError):
                exec(FIX, {"client": client, "name": SECRET, "work": print})
            served.append(client)
        else:
            client.lock(SECRET).acquire()

    start("waiter", count, settle)
    wait_until(lambda: len(served) == count if FIX else threads_in("acquire") >= count)


def kept_lock(url):
    client = redis.Redis.from_url(url)

    def settle():
        with client.lock(SECRET):
            rest()

    start("holder", 1, settle)
    wait_until(lambda: threads_in("rest"))
    await_lock(client, 3)


def lock_across_workers(url):
    """One worker has taken the lock with no `with` block, and one thread waits in each other."""
    client = redis.Redis.from_url(url)

    def settle():
        lock = client.lock(SECRET)
        lock.acquire()
        rest()

    fork(1, lambda: (start("holder", 1, settle), wait_until(lambda: threads_in("rest"))))
    fork(2, lambda: await_lock(client, 1))


def rest():
    time.sleep(3600)


def fork(count, stage):
    """Returns once each child has staged its part. They end with the input too."""
    for _ in range(count):
        staged, tell = os.pipe()
        if os.fork() == 0:
            stage()
            os.write(tell, b".")
            select.select([sys.stdin], [], [])
            os._exit(0)
        os.read(staged, 1)


def forked(url):
    """With the fix the workers still inherit the first client's socket, but leave it alone."""
    first = redis.Redis.from_url(url, single_connection_client=True)
    names = {"redis": redis, "url": url, "client": first}
    exec(FIX or "", names)
    names["client"].ping()

    def serve():
        while True:
            with contextlib.suppress(redis.RedisError):
                names["client"].get("cart")
            time.sleep(0.001)

    fork(2, lambda: start("worker", 1, serve))
    return first


def finaliser(url):
    """The collector runs while the pool makes a connection, and finds a forgotten PubSub."""

    class Connection(redis.Connection):
        def __init__(self, **settings):
            gc.collect()
            super().__init__(**settings)

    gc.disable()
    pool = redis.ConnectionPool.from_url(url, connection_class=Connection)
    client = redis.Redis(connection_pool=pool)

    def tick():
        cycle = [client.pubsub()]
        cycle[0].subscribe("news")
        cycle.append(cycle)
        del cycle
        queue_for(client)

    start("beat", 1, tick)
    wait_until(lambda: served or threads_in("__del__", "release"))
    return client


def client_per_request(url):
    clients = [redis.Redis.from_url(url) for _ in range(150)]
    for client in clients:
        client.get("cart")
    return clients


def client_per_thread(url):
    def serve():
        client = redis.Redis.from_url(url)
        client.get("cart")
        rest()

    start("worker", 60, serve)
    wait_until(lambda: threads_in("rest") == 60)


def cluster(url):
    client = redis.RedisCluster.from_url(url, max_connections=9)
    for number in range(50):
        client.get(f"cart:{number}")
    return client


if __name__ == "__main__":
    kept_open = globals()[sys.argv[1].replace("-", "_")](f"redis://{sys.argv[2]}")
    print("ready", flush=True)
    # Unlike a read, this lets gevent run the others.
    select.select([sys.stdin], [], [])
