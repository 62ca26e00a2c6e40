package rediag;

import java.net.InetSocketAddress;
import java.util.Queue;

/** One of Lettuce's connections, which carries the commands of any number of threads in turn. */
final class SharedConnection {
    private static final int MOST_COMMANDS = 20_000;
    /** Lettuce wraps a command once for each of its features: metrics, tracing, the cluster. */
    private static final int MOST_WRAPPERS = 8;

    private final Heap heap;
    private final Object handler;

    SharedConnection(Heap heap, Object handler) {
        this.heap = heap;
        this.handler = handler;
    }

    /** The commands that await a reply, and those not yet written. */
    long inFlight() {
        Long unwritten = heap.number(heap.get(handler, "endpoint"), "queueSize");
        return Math.max(0, written().size() + (unwritten == null ? 0 : unwritten));
    }

    Object oldestCommand() {
        try {
            return written().peek();
        } catch (RuntimeException emptiedMeanwhile) {
            return null;
        }
    }

    String node() {
        return peerOf(heap, heap.get(handler, "channel"));
    }

    Resource describe(long inFlight) {
        Object oldest = oldestCommand();
        String id = "connection-" + Integer.toHexString(System.identityHashCode(handler));
        Resource connection = new Resource(id, "shared_connection", oldest);
        connection.description
                .put("library", "Lettuce")
                .put("node", node())
                .put("queued", inFlight)
                .put("command", nameOf(oldest));
        return connection;
    }

    /** The thread that awaits the oldest command holds the connection, and the others wait for it. */
    Resource describeWithThreads() {
        Resource connection = describe(inFlight());
        try {
            int place = 0;
            for (Object command : written()) {
                Thread caller = callerOf(command);
                if (caller != null && place == 0) {
                    connection.holders.add(heap.number(caller, "tid"));
                } else if (caller != null) {
                    connection.waiters.add(caller);
                }
                if (++place == MOST_COMMANDS) {
                    break;
                }
            }
        } catch (RuntimeException changedMeanwhile) {
            // A queue that moves keeps nobody waiting for long.
            connection.waiters.clear();
        }
        return connection;
    }

    /** The NIO transport keeps it in the JDK's channel, and the native ones in their own. */
    static String peerOf(Heap heap, Object channel) {
        for (Object peer : new Object[] {heap.get(heap.get(channel, "ch"), "remoteAddress"), heap.get(channel, "remote")}) {
            if (peer instanceof InetSocketAddress) {
                return Pool.join(((InetSocketAddress) peer).getHostString(), ((InetSocketAddress) peer).getPort());
            }
        }
        return null;
    }

    /** Its event loop changes the queue meanwhile. We only read it, so at worst we are out of date. */
    private Queue<?> written() {
        return (Queue<?>) heap.get(handler, "stack");
    }

    /** Only the command's name is read, and none of its arguments. */
    private String nameOf(Object command) {
        for (int depth = 0; command != null && depth < MOST_WRAPPERS; depth++) {
            Object type = heap.get(command, "type");
            Object name = type instanceof Enum ? ((Enum<?>) type).name() : heap.get(type, "name");
            if (name instanceof String && ((String) name).matches("[A-Za-z_.]{1,40}")) {
                return (String) name;
            }
            command = heap.get(command, "command");
        }
        return null;
    }

    /** A thread that waits for a future is parked on an entry in that future's own stack. */
    private Thread callerOf(Object command) {
        for (int depth = 0; command != null && depth < MOST_WRAPPERS; depth++) {
            Object entry = heap.get(command, "stack");
            for (int step = 0; entry != null && step < MOST_WRAPPERS; step++) {
                Object thread = heap.get(entry, "thread");
                if (thread instanceof Thread) {
                    return (Thread) thread;
                }
                entry = heap.get(entry, "next");
            }
            command = heap.get(command, "command");
        }
        return null;
    }
}
