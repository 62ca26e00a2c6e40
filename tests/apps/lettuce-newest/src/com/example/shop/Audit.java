package com.example.shop;

import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/** Does slow work in the callback of a read. */
final class Audit {
    enum Work { SLEEP, REDIS, SOCKET, COMPUTE }

    private final StatefulRedisClusterConnection<String, String> connection;
    private final Work work;
    private final Executor executor;

    Audit(StatefulRedisClusterConnection<String, String> connection, Work work, boolean isOffloaded) {
        this.connection = connection;
        this.work = work;
        executor = isOffloaded ? Executors.newSingleThreadExecutor() : Runnable::run;
    }

    Object check() {
        Thread caller = Thread.currentThread();
        return connection.async().get("audit").thenRunAsync(() -> record(caller), executor).toCompletableFuture().join();
    }

    private void record(Thread caller) {
        // If the reply came before the callback was attached, the caller runs it, which blocks no loop.
        if (Thread.currentThread() == caller) {
            return;
        }
        try {
            if (work == Work.SLEEP) {
                Thread.sleep(60_000);
            } else if (work == Work.REDIS) {
                connection.sync().get("audit");
            } else if (work == Work.SOCKET) {
                askSilentService();
            }
            while (work == Work.COMPUTE) {
                Thread.yield();
            }
        } catch (InterruptedException | IOException failure) {
            throw new IllegalStateException(failure);
        }
    }

    private static int askSilentService() throws IOException {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        try (ServerSocket service = new ServerSocket(0, 1, loopback);
                Socket socket = new Socket(loopback, service.getLocalPort())) {
            return socket.getInputStream().read();
        }
    }
}
