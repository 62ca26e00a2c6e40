package rediag;

import java.lang.ref.Reference;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;

/**
 * A bounded look for pools, Redisson clients and threads behind some objects, while the JVM runs. The nearest come
 * first. A large array counts as far, and anything of a Redis client's as near, so that a big
 * cache cannot use up the budget.
 */
final class Search {
    private static final int FARTHEST = 64;
    /** A longer array is a store of data, and its first few slots speak for the rest. */
    private static final int LONGEST_ARRAY = 1 << 16;
    private static final int FIRST_FEW = 256;

    final List<Object> pools = new ArrayList<>();
    final List<Object> redissonManagers = new ArrayList<>();
    final List<Thread> threads = new ArrayList<>();
    /** Something was left unsearched. */
    boolean gaveUp;

    private final Heap heap;
    private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<Object, Boolean>());
    private final List<ArrayDeque<Object>> byDistance = new ArrayList<>();
    private int nearest;
    private int stepsLeft;

    Search(Heap heap, List<Object> starts, int steps) {
        this.heap = heap;
        stepsLeft = steps;
        for (int distance = 0; distance <= FARTHEST; distance++) {
            byDistance.add(new ArrayDeque<Object>());
        }
        for (Object start : starts) {
            meet(start, 0);
        }
        while (nearest <= FARTHEST && stepsLeft > 0) {
            Object next = byDistance.get(nearest).poll();
            if (next == null) {
                nearest++;
            } else {
                expand(next, nearest + 1);
            }
        }
        gaveUp |= stepsLeft <= 0;
    }

    private void expand(Object object, int distance) {
        if (object instanceof Reference) {
            meet(heap.get(object, "referent"), distance);
        }
        Object[] references = heap.references(object);
        int length = references.length > LONGEST_ARRAY ? FIRST_FEW : references.length;
        gaveUp |= length < references.length;
        for (int index = 0; index < length && stepsLeft > 0; index++) {
            stepsLeft -= references[index] == null && index % 64 != 0 ? 0 : 1;
            meet(references[index], distance);
        }
    }

    private void meet(Object object, int distance) {
        boolean leadsNowhere = heap.isLeaf(object) && !(object instanceof Reference || object instanceof Thread);
        if (leadsNowhere || !seen.add(object)) {
            return;
        }
        if (object instanceof Thread) {
            threads.add((Thread) object);
        } else if (object instanceof Object[]) {
            enqueue(object, distance + 32 - Integer.numberOfLeadingZeros(((Object[]) object).length / 8));
        } else if (heap.shape(object).isPool) {
            pools.add(object);
        } else if (heap.shape(object).isRedissonManager) {
            redissonManagers.add(object);
        } else if (!Heap.isBarrier(object)) {
            enqueue(object, heap.shape(object).isAboutRedis ? 0 : distance);
        }
    }

    private void enqueue(Object object, int distance) {
        if (distance <= FARTHEST) {
            byDistance.get(distance).add(object);
            nearest = Math.min(nearest, distance);
        }
    }
}
