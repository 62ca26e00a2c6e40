package com.example.shop;

import org.redisson.api.RLock;

/** The bug: work that throws keeps the lock. The tests of the fixes replace this class. */
final class Guard {
    private Guard() {}

    static void run(RLock lock, Runnable work) throws InterruptedException {
        lock.lock();
        work.run();
        lock.unlock();
    }
}
