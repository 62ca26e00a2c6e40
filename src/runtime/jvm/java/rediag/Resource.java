package rediag;

import java.util.ArrayList;
import java.util.List;

/** A lock or a shared connection at one moment, with the threads that hold and await it. */
final class Resource {
    final String id;
    final Json description;
    /** Differs once a lock has changed hands, or a connection has another oldest command. */
    final Integer turn;
    /** The ids of the threads that may hold it. A thread that has ended keeps its id. */
    final List<Long> holders = new ArrayList<>();
    /** On a connection, in the order of their commands. */
    final List<Thread> waiters = new ArrayList<>();

    /** `turn` is an object that lasts as long as the present turn does, or null. */
    Resource(String id, String kind, Object turn) {
        this.id = id;
        this.turn = turn == null ? null : Integer.valueOf(System.identityHashCode(turn));
        description = new Json().put("id", id).put("kind", kind).put("turn", this.turn);
    }

    boolean hasSameTurnAs(Resource other) {
        return other != null && (turn == null ? other.turn == null : turn.equals(other.turn));
    }
}
