"""Usage: python mail.py SCENE ADDRESS. It prints `ready` once started, and ends with its input."""

import os
import sys
import threading
import time

import celery
import redis
import rq
from celery.contrib.testing.worker import start_worker

scene, address = sys.argv[1:]
url = f"redis://{address}"
app = celery.Celery("mail", broker=url, backend=url)
app.conf.task_ignore_result = scene != "lasting-results"
app.conf.result_expires = None


@app.task(name="send")
def send(seconds: float) -> None:
    time.sleep(seconds)


def queue_jobs(count: int, seconds_each: float = 0, queue: str = "celery") -> None:
    for _ in range(count):
        send.apply_async([seconds_each], queue=queue)


def keep_queueing(seconds_each: float = 0, queue: str = "celery") -> None:
    """About 12 jobs a second."""

    def loop() -> None:
        while True:
            queue_jobs(1, seconds_each, queue)
            time.sleep(0.08)

    threading.Thread(target=loop, daemon=True).start()


def serve() -> None:
    print("ready", flush=True)
    sys.stdin.read()
    os._exit(0)


def worker():
    return start_worker(app, queues=["celery"], perform_ping_check=False)


def one_queue_unserved() -> None:
    with worker():
        queue_jobs(150, queue="receipts")
        keep_queueing(queue="receipts")
        keep_queueing()
        serve()


def healthy() -> None:
    with worker():
        keep_queueing(0.01)
        serve()


def slow() -> None:
    with worker():
        queue_jobs(200, 0.2)
        keep_queueing(0.2)
        serve()


def draining() -> None:
    queue_jobs(600, 0.05)
    with worker():
        serve()


def lasting_results() -> None:
    for number in range(1200):
        app.backend.mark_as_done(f"job-{number}", None)
    serve()


def rq_unserved() -> None:
    queue = rq.Queue("reports", connection=redis.Redis.from_url(url))
    for _ in range(120):
        queue.enqueue("time.sleep", 0)
    serve()


SCENES = {
    "one-queue-unserved": one_queue_unserved,
    "healthy": healthy,
    "slow": slow,
    "draining": draining,
    "lasting-results": lasting_results,
    "rq-unserved": rq_unserved,
}
SCENES[scene]()
