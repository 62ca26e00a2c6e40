package rediag;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * What Lettuce has in flight. Nothing is instrumented and a batch may last a millisecond, so it
 * glances at the connections again and again until it has caught a few.
 */
final class Lettuce {
    private static final int MOST_GLANCES = 150;
    private static final int GLANCE_GAP_MS = 2;
    /** Over all the glances of a look, so that an application with many connections gets fewer. */
    private static final int MOST_PEEKS = 3000;
    private static final int ENOUGH_BATCHES = 3;
    private static final int MOST_BATCHES = 16;
    private static final int MOST_FRAMES = 100;
    /** After this many looks, only one in so many glances more than once. */
    private static final int EAGER_LOOKS = 8;
    private static final int EAGER_STACKS = 4;
    private static final long STACK_GAP_NANOS = 30_000_000_000L;

    private final Heap heap;
    private final LettuceConnections connections;
    private int looks;
    private int stacksTaken;
    private long nextStack = System.nanoTime();

    Lettuce(Heap heap, LettuceConnections connections) {
        this.heap = heap;
        this.connections = connections;
    }

    /** Puts the batches into the message, and gives the connections. */
    List<Json> look(Json message) throws InterruptedException {
        List<Object> handlers = connections.handlers();
        boolean isPatient = !handlers.isEmpty() && (looks++ < EAGER_LOOKS || looks % EAGER_LOOKS == 0);
        int glances = isPatient ? Math.min(MOST_GLANCES, MOST_PEEKS / handlers.size()) : 1;
        Map<Object, LettuceBatch> batches = new IdentityHashMap<>();
        Map<Object, Long> inFlight = glance(handlers, batches);
        List<String> caller = callerOfAny(batches.values());
        while (batches.size() < ENOUGH_BATCHES && --glances > 0) {
            Thread.sleep(GLANCE_GAP_MS);
            Map<Object, LettuceBatch> caught = new IdentityHashMap<>();
            Map<Object, Long> now = glance(handlers, caught);
            if (batches.isEmpty()) {
                inFlight = now;
                caller = callerOfAny(caught.values());
            }
            batches.putAll(caught);
        }
        List<Json> described = new ArrayList<>();
        for (LettuceBatch batch : batches.values()) {
            described.add(batch.describe());
        }
        message.put("batches", described).put("caller", caller);
        return describe(inFlight);
    }

    /** Gives each connection's commands: those that await a reply, and those not yet written. */
    private Map<Object, Long> glance(List<Object> handlers, Map<Object, LettuceBatch> batches) {
        Map<Object, Long> inFlight = new IdentityHashMap<>();
        List<Object> oldest = new ArrayList<>();
        for (Object handler : handlers) {
            SharedConnection connection = new SharedConnection(heap, handler);
            inFlight.put(handler, connection.inFlight());
            oldest.add(connection.oldestCommand());
        }
        for (Object command : oldest) {
            LettuceBatch batch = batches.size() < MOST_BATCHES ? LettuceBatch.behind(heap, command) : null;
            if (batch != null) {
                batches.put(batch.identity, batch);
            }
        }
        return inFlight;
    }

    /** Reading a stack can pause the JVM for a moment, so it is rare. */
    private List<String> callerOfAny(Iterable<LettuceBatch> batches) {
        for (LettuceBatch batch : batches) {
            if (batch.caller == null || System.nanoTime() - nextStack < 0) {
                continue;
            }
            Object awaited = heap.get(batch.caller, "parkBlocker");
            StackTraceElement[] frames = batch.caller.getStackTrace();
            // A caller that has moved on meanwhile is somewhere that says nothing about the batch.
            boolean stillWaits = awaited != null && awaited == heap.get(batch.caller, "parkBlocker");
            if (stillWaits || ++stacksTaken >= EAGER_STACKS) {
                nextStack = System.nanoTime() + STACK_GAP_NANOS;
            }
            return Snapshot.asText(Arrays.asList(frames).subList(0, stillWaits ? Math.min(frames.length, MOST_FRAMES) : 0));
        }
        return new ArrayList<>();
    }

    /** A node's idle connections are given as one, since a pool can have thousands. */
    private List<Json> describe(Map<Object, Long> inFlight) {
        List<Json> described = new ArrayList<>();
        Set<String> withIdle = new TreeSet<>();
        for (Map.Entry<Object, Long> entry : inFlight.entrySet()) {
            SharedConnection connection = new SharedConnection(heap, entry.getKey());
            String node = connection.node();
            if (node != null && entry.getValue() > 0) {
                described.add(connection.describe(entry.getValue()).description);
            } else if (node != null && withIdle.add(node)) {
                described.add(new Json().put("id", "idle-" + withIdle.size()).put("kind", "shared_connection").put("node", node));
            }
        }
        return described;
    }
}
