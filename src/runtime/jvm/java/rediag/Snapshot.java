package rediag;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;

/**
 * Who holds and who awaits each pool, lock and shared connection. They are read before and after
 * the stacks, and only a hold or a wait that lasted throughout is reported.
 */
final class Snapshot {
    private static final int MOST_FRAMES = 100;

    private final Heap heap;
    private final List<Pool> pools;
    private final List<List<Long>> countersBefore = new ArrayList<>();
    private final List<Map<Object, Long>> loansBefore = new ArrayList<>();
    private final List<Set<Integer>> waitersBefore = new ArrayList<>();
    private final List<Object> connections = new ArrayList<>();
    private final BitSet waiting = new BitSet();
    private final Set<Integer> mentioned = new TreeSet<>();
    private final Threads threads;
    private final StackRoots roots;
    private final List<Json> described = new ArrayList<>();
    private final List<Json> holds = new ArrayList<>();
    private final List<Json> waits = new ArrayList<>();
    private boolean hasUnheld;

    static Json take(Heap heap, Discovery discovery, Resources resources) {
        Snapshot snapshot = new Snapshot(heap, discovery.pools());
        // A pool that only the stacks lead to was not read before the pause, so it takes another.
        if (discovery.search(snapshot.everyRoot())) {
            snapshot = new Snapshot(heap, discovery.pools());
        }
        return snapshot.finish(resources);
    }

    private Snapshot(Heap heap, List<Pool> pools) {
        this.heap = heap;
        this.pools = pools;
        List<Thread> waiters = new ArrayList<>();
        for (Pool pool : pools) {
            countersBefore.add(pool.counters());
            loansBefore.add(pool.loans());
            connections.addAll(loansBefore.get(loansBefore.size() - 1).keySet());
            connections.addAll(pool.connections());
            waiters.addAll(pool.waiters());
        }
        threads = new Threads(heap, waiters);
        for (Pool pool : pools) {
            waitersBefore.add(numbered(pool.waiters()));
        }
        for (int thread : numbered(waiters)) {
            waiting.set(thread);
        }
        roots = new StackRoots(threads.all, connections);
        for (int thread = 0; thread < threads.all.size(); thread++) {
            roots.ofThread.get(thread).addAll(heap.belongings(threads.all.get(thread)));
        }
    }

    private List<Object> everyRoot() {
        List<Object> all = new ArrayList<>(roots.shared);
        for (int thread = 0; thread < threads.all.size(); thread++) {
            Thread each = threads.all.get(thread);
            all.addAll(roots.ofThread.get(thread));
            all.add(heap.get(each, "target"));
            all.add(heap.get(heap.get(each, "holder"), "task"));
        }
        return all;
    }

    private Json finish(Resources resources) {
        HolderWalk walk = new HolderWalk(heap, roots, connections, waiting);
        Map<String, Resource> before = resources.withThreads(threads.all);
        ThreadStates states = new ThreadStates(heap, threads);
        for (int index = 0; index < pools.size(); index++) {
            addPool(index, walk);
        }
        for (Json pool : resources.redissonPools()) {
            described.add(new Json().put("kind", "pool").put("pool", pool).put("hides_holders", true));
        }
        for (Resource resource : resources.withThreads(threads.all).values()) {
            addIfLasting(resource, before.get(resource.id));
        }
        for (Resource lock : states.locks.values()) {
            lock.description.put("queued", lock.waiters.size());
            add(lock);
        }
        Json message = Json.message("waits").put("resources", described).put("holds", holds).put("waits", waits);
        if (hasUnheld && (walk.gaveUp || threads.isPartial)) {
            message.put("incomplete", "some threads were not searched to the end, so a holder may have been missed");
        }
        return withThreads(message.put("pause_ms", roots.pauseNanos / 1e6), states);
    }

    private void addPool(int index, HolderWalk walk) {
        Pool pool = pools.get(index);
        for (Map.Entry<Object, Long> loan : pool.loans().entrySet()) {
            Long before = loansBefore.get(index).get(loan.getKey());
            if (before != null && before.equals(loan.getValue())) {
                Set<Integer> holders = walk.threadsReaching(loan.getKey());
                addHold(pool.id, holders);
                hasUnheld |= holders.isEmpty();
            }
        }
        List<Thread> waitersNow = pool.waiters();
        Set<Integer> waiters = numbered(waitersNow);
        waiters.retainAll(waitersBefore.get(index));
        addWaits(pool.id, waiters, pool.waitLimit());
        Json state = pool.describe(waitersNow.size());
        boolean moved = !pool.counters().equals(countersBefore.get(index));
        described.add(new Json().put("kind", "pool").put("pool", state).put("moved", moved));
    }

    private void addIfLasting(Resource resource, Resource before) {
        if (resource.hasSameTurnAs(before)) {
            resource.waiters.retainAll(new HashSet<>(before.waiters));
            add(resource);
        }
    }

    private void add(Resource resource) {
        described.add(resource.description);
        List<Thread> holders = new ArrayList<>();
        for (Long id : resource.holders) {
            holders.add(threads.withId(id));
        }
        Set<Integer> living = numbered(holders);
        // With some threads unlisted, a holder that was not found may still be alive.
        if (!living.isEmpty() || !holders.isEmpty() && !threads.isPartial) {
            addHold(resource.id, living);
        }
        addWaits(resource.id, numbered(resource.waiters), null);
    }

    private void addHold(String resource, Set<Integer> candidates) {
        holds.add(new Json().put("resource", resource).put("units", candidates));
        mentioned.addAll(candidates);
    }

    private void addWaits(String resource, Set<Integer> waiters, Long limit) {
        for (int waiter : waiters) {
            waits.add(new Json().put("unit", waiter).put("resource", resource).put("limit_ms", limit));
        }
        mentioned.addAll(waiters);
    }

    private Json withThreads(Json message, ThreadStates states) {
        Map<List<StackTraceElement>, Integer> stackNumbers = new LinkedHashMap<>();
        List<List<String>> stacks = new ArrayList<>();
        List<Json> listed = new ArrayList<>();
        for (int number : mentioned) {
            Thread thread = threads.all.get(number);
            StackTraceElement[] frames = states.stacks.get(heap.number(thread, "tid"));
            if (frames == null) {
                frames = thread.getStackTrace();
            }
            List<StackTraceElement> stack = Arrays.asList(frames).subList(0, Math.min(frames.length, MOST_FRAMES));
            if (!stackNumbers.containsKey(stack)) {
                stackNumbers.put(stack, stacks.size());
                stacks.add(asText(stack));
            }
            String name = Threads.nameOf(heap, thread);
            listed.add(new Json().put("id", number).put("name", name).put("stack", stackNumbers.get(stack)));
        }
        return message.put("units", listed).put("stacks", stacks);
    }

    private Set<Integer> numbered(List<Thread> some) {
        Set<Integer> numbers = new TreeSet<>();
        for (Thread thread : some) {
            if (threads.numberOf(thread) != null) {
                numbers.add(threads.numberOf(thread));
            }
        }
        return numbers;
    }

    /** Without the module and class loader, which newer JDKs would put first. */
    static List<String> asText(List<StackTraceElement> stack) {
        List<String> frames = new ArrayList<>();
        for (StackTraceElement frame : stack) {
            String place = frame.getFileName() == null ? "Unknown Source" : frame.getFileName();
            place += frame.getLineNumber() < 0 ? "" : ":" + frame.getLineNumber();
            place = frame.isNativeMethod() ? "Native Method" : place;
            frames.add(frame.getClassName() + "." + frame.getMethodName() + "(" + place + ")");
        }
        return frames;
    }
}
