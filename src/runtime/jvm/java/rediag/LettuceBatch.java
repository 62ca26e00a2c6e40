package rediag;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.Set;

/**
 * The call of mget behind a command in flight, found by following whatever waits for its reply.
 * When Lettuce splits a batch, that leads to the lambda that will put the keys back in order. Only
 * the sizes of its collections are read, never a key.
 */
final class LettuceBatch {
    /** From a future to what depends on it, from a subscriber to the next, and on to a parked thread. */
    private static final String[] DOWNSTREAM = {
        "stack", "next", "dep", "base", "fn", "actual", "parent", "mapper", "predicate", "consumer",
        "latch", "sync", "head", "thread", "waiter", "arg$1", "arg$2", "arg$3", "arg$4", "arg$5", "arg$6",
    };
    private static final int MOST_OBJECTS = 500;

    /** The same for all the commands of one batch. */
    Object identity;
    /** Null if no thread is parked until the batch is complete. */
    Thread caller;

    private final Heap heap;
    private int keys;
    private int keysInCommand;
    private boolean isSplit;
    private boolean isReactive;
    private boolean isSequential;
    private boolean isBeingJoined;
    private String callback;

    private LettuceBatch(Heap heap) {
        this.heap = heap;
    }

    /** Null if it is no MGET, or if Lettuce has yet to join the parts, so that there is no telling. */
    static LettuceBatch behind(Heap heap, Object outermost) {
        LettuceBatch batch = new LettuceBatch(heap);
        Object awaited = null;
        Object command = outermost;
        for (Object inner; (inner = heap.get(command, "command")) != null; command = inner) {
            Object subscriber = heap.get(heap.get(heap.get(command, "subscription"), "subscriber"), "delegate");
            batch.isReactive |= subscriber != null;
            awaited = subscriber != null ? subscriber : heap.get(command, "stack") != null ? command : awaited;
        }
        Object type = heap.get(command, "type");
        Object arguments = heap.get(heap.get(command, "args"), "singularArguments");
        if (awaited == null || !(type instanceof Enum && ((Enum<?>) type).name().equals("MGET"))) {
            return null;
        }
        String first = awaited.getClass().getName();
        batch.isSequential = first.contains(".FluxConcatIterable");
        batch.isBeingJoined = batch.isSequential || first.contains(".FluxMergeSequential")
                || nameOf(heap.get(command, "output")).contains("StreamingOutput");
        batch.identity = command;
        batch.keysInCommand = sizeOf(arguments);
        batch.keys = batch.keysInCommand;
        batch.follow(awaited);
        boolean isWhole = !batch.isBeingJoined && (batch.isReactive || batch.caller != null || batch.callback != null);
        return batch.isSplit || isWhole ? batch : null;
    }

    Json describe() {
        return new Json().put("keys", keys).put("keys_in_command", keysInCommand).put("reactive", isReactive)
                .put("sequential", isSequential).put("callback", callback);
    }

    private void follow(Object awaited) {
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
        ArrayDeque<Object> pending = new ArrayDeque<>(Collections.singleton(awaited));
        while (!pending.isEmpty() && seen.size() < MOST_OBJECTS) {
            Object object = pending.poll();
            if (!seen.add(object) || !goesOnPast(object)) {
                continue;
            }
            for (String field : DOWNSTREAM) {
                Object next = heap.get(object, field);
                if (next != null) {
                    pending.add(next);
                }
            }
        }
    }

    private boolean goesOnPast(Object object) {
        String type = nameOf(object);
        if (object instanceof Thread) {
            caller = (Thread) object;
        } else if (type.matches(".*RedisAdvancedCluster\\w+CommandsImpl\\$\\$Lambda.*")) {
            takeSize(object);
        } else if (type.contains("lettuce.core.") || type.contains("reactor.") || type.startsWith("java.util.concurrent.")) {
            isBeingJoined |= type.endsWith("$BiRelay") || type.endsWith("$CoCompletion");
            return true;
        } else if (callback == null && type.contains("$$Lambda") && !type.matches("(java|org\\.springframework)\\..*")) {
            callback = type.substring(0, type.indexOf("$$Lambda"));
        }
        return false;
    }

    /** Whatever else it has captured, each version has a list or a map with an entry for each key. */
    private void takeSize(Object lambda) {
        for (Object captured : heap.references(lambda)) {
            if (sizeOf(captured) > (isSplit ? keys : 1) && (!isSplit || identity == lambda)) {
                keys = sizeOf(captured);
                identity = lambda;
                isSplit = true;
            }
        }
    }

    /** Only of the JDK's own collections, so that none of the application's code runs. */
    private static int sizeOf(Object object) {
        Class<?> type = object == null ? null : object.getClass();
        return type == ArrayList.class ? ((ArrayList<?>) object).size()
                : type == HashMap.class ? ((HashMap<?, ?>) object).size() : 0;
    }

    private static String nameOf(Object object) {
        return object == null ? "" : object.getClass().getName();
    }
}
