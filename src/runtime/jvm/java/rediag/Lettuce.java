package rediag;

import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;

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

    Lettuce(Heap heap) {
        this.heap = heap;
        connections = new LettuceConnections(heap);
    }

    Json look() throws InterruptedException {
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
        return Json.message("lettuce").put("nodes", byNode(inFlight)).put("batches", described).put("caller", caller);
    }

    /** Gives each connection's commands: those that await a reply, and those not yet written. */
    private Map<Object, Long> glance(List<Object> handlers, Map<Object, LettuceBatch> batches) {
        Map<Object, Long> inFlight = new IdentityHashMap<>();
        List<Object> oldest = new ArrayList<>();
        for (Object handler : handlers) {
            // Its event loop changes the queue meanwhile. These two calls only read, so at worst they are stale.
            Queue<?> written = (Queue<?>) heap.get(handler, "stack");
            Long unwritten = heap.number(heap.get(handler, "endpoint"), "queueSize");
            inFlight.put(handler, Math.max(0, written.size() + (unwritten == null ? 0 : unwritten)));
            oldest.add(oldestIn(written));
        }
        for (Object command : oldest) {
            LettuceBatch batch = batches.size() < MOST_BATCHES ? LettuceBatch.behind(heap, command) : null;
            if (batch != null) {
                batches.put(batch.identity, batch);
            }
        }
        return inFlight;
    }

    private static Object oldestIn(Queue<?> commands) {
        try {
            return commands.peek();
        } catch (RuntimeException emptiedMeanwhile) {
            return null;
        }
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

    private List<Json> byNode(Map<Object, Long> inFlight) {
        Map<String, Long> sums = new TreeMap<>();
        for (Map.Entry<Object, Long> connection : inFlight.entrySet()) {
            String node = peerOf(heap.get(connection.getKey(), "channel"));
            if (node != null) {
                sums.put(node, sums.getOrDefault(node, 0L) + connection.getValue());
            }
        }
        List<Json> nodes = new ArrayList<>();
        for (Map.Entry<String, Long> sum : sums.entrySet()) {
            nodes.add(new Json().put("node", sum.getKey()).put("in_flight", sum.getValue()));
        }
        return nodes;
    }

    /** The NIO transport keeps it in the JDK's channel, and the native ones in their own. */
    private String peerOf(Object channel) {
        for (Object peer : new Object[] {heap.get(heap.get(channel, "ch"), "remoteAddress"), heap.get(channel, "remote")}) {
            if (peer instanceof InetSocketAddress) {
                return Pool.join(((InetSocketAddress) peer).getHostString(), ((InetSocketAddress) peer).getPort());
            }
        }
        return null;
    }
}
