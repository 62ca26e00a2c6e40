package rediag;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadInfo;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;

/** Every platform thread's stack, and the Java locks that they wait for, from one pause. */
final class ThreadStates {
    /** By thread id. */
    final Map<Long, StackTraceElement[]> stacks = new HashMap<>();
    /** The monitors and exclusive locks that have both an owner and a waiter, by id. */
    final Map<String, Resource> locks = new LinkedHashMap<>();

    ThreadStates(Heap heap, Threads threads) {
        try {
            readWithLocks(threads);
        } catch (LinkageError noManagementModule) {
            for (Map.Entry<Thread, StackTraceElement[]> entry : Thread.getAllStackTraces().entrySet()) {
                stacks.put(heap.number(entry.getKey(), "tid"), entry.getValue());
            }
        }
    }

    private void readWithLocks(Threads threads) {
        // Asking which locks each thread holds would walk the heap. An awaited lock names its owner.
        for (ThreadInfo info : ManagementFactory.getThreadMXBean().dumpAllThreads(false, false)) {
            if (info == null) {
                continue;
            }
            stacks.put(info.getThreadId(), info.getStackTrace());
            Thread waiter = threads.withId(info.getThreadId());
            if (waiter != null && info.getLockOwnerId() >= 0 && !isInObjectWait(info)) {
                lockOf(info).waiters.add(waiter);
            }
        }
    }

    private Resource lockOf(ThreadInfo waiter) {
        String id = waiter.getLockName() + "-" + waiter.getLockOwnerId();
        if (!locks.containsKey(id)) {
            Resource lock = new Resource(id, "lock", null);
            lock.description.put("capacity", 1);
            lock.holders.add(waiter.getLockOwnerId());
            locks.put(id, lock);
        }
        return locks.get(id);
    }

    /** Such a thread waits to be notified, and not for the monitor's owner. */
    private static boolean isInObjectWait(ThreadInfo info) {
        StackTraceElement[] stack = info.getStackTrace();
        boolean isInObject = stack.length > 0 && stack[0].getClassName().equals("java.lang.Object");
        return isInObject && info.getThreadState() != Thread.State.BLOCKED;
    }
}
