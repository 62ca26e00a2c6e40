package com.example.shop;

/** What a run stages. Each is a system property. */
public final class Settings {
    /** How requests use the pools. */
    enum Mode {
        /** Keeps each node's connection while borrowing the next, in key order. */
        DEADLOCK,
        /** The same, with the connections kept only in a ThreadLocal. */
        THREAD_LOCAL,
        /** The same, with every open batch also in a registry that all threads share. */
        REGISTRY,
        /** Borrows in a fixed node order: saturated, but always moving. */
        ORDERED,
        /** One key a request. Pausing a node makes this the slow-node incident. */
        SINGLE,
        /** One key a request, and requests to the seed node never close their batch. */
        LEAK,
        /** One key, and a second connection to its node while the first is kept. */
        NESTED,
        /** One key, and a lock that its owner keeps while it borrows a second connection. */
        LOCKED
    }

    public static final String HOST = "127.0.0.1";
    public static final int PORT = Integer.getInteger("port");
    public static final int POOL_SIZE = Integer.getInteger("pool", 20);
    public static final long WAIT_LIMIT_MS = Long.getLong("wait", -1);
    public static final boolean JMX = !"false".equals(System.getProperty("jmx"));
    /** Long, so that holders stay in their reads while a node is paused. */
    public static final int SOCKET_TIMEOUT_MS = 600_000;

    static final Mode MODE = Mode.valueOf(System.getProperty("mode", "DEADLOCK"));
    static final int THREADS = Integer.getInteger("threads", 400);
    static final int KEYS_PER_REQUEST = Integer.getInteger("keys", 10);
    static final int THINK_MS = Integer.getInteger("think", 0);
    static final int BALLAST_MB = Integer.getInteger("ballast", 0);
    static final boolean VIRTUAL = Boolean.getBoolean("virtual");
    /** After each look at the ledger, the main thread too keeps the batches that are in the registry. */
    static final boolean AUDIT = Boolean.getBoolean("audit");

    private Settings() {}
}
