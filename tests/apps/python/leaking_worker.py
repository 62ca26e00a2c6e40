"""Usage: python leaking_worker.py ADDRESS. A Celery worker whose two processes leak their pools."""

import sys

import celery
import threaded

URL = f"redis://{sys.argv[1]}"
app = celery.Celery("shop", broker=URL, backend=URL)


@app.task(ignore_result=True)
def settle():
    threaded.leak(URL)
    threaded.rest()


if __name__ == "__main__":
    for _ in range(2):
        settle.delay()
    app.worker_main(["--quiet", "worker", "--concurrency=2", "--without-mingle", "-Ofair"])
