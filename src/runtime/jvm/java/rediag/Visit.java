package rediag;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** A thread's arrival at an object, and the way that it came. */
final class Visit {
    final Object object;
    final int thread;
    private final Visit from;
    private List<Visit> rivals;

    Visit(Object object, int thread, Visit from) {
        this.object = object;
        this.thread = thread;
        this.from = from;
    }

    boolean isShared() {
        return rivals != null;
    }

    /** Another thread has come to the same object. */
    void contest(Visit rival) {
        if (rivals == null) {
            rivals = new ArrayList<>(2);
        }
        if (rivals.isEmpty() || rivals.get(rivals.size() - 1).thread != rival.thread) {
            rivals.add(rival);
        }
    }

    /** This thread, and each that came later to some object on its way by a way of its own. */
    void addClaimants(Set<Integer> threads) {
        threads.add(thread);
        for (Visit step = from; step != null; step = step.from) {
            for (int index = 0; step.isShared() && index < step.rivals.size(); index++) {
                Visit rival = step.rivals.get(index);
                if (!rival.cameThroughShared()) {
                    threads.add(rival.thread);
                }
            }
        }
    }

    private boolean cameThroughShared() {
        return from != null && (from.isShared() || from.cameThroughShared());
    }
}
