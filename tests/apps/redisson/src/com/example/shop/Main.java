package com.example.shop;

import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.redisson.Redisson;
import org.redisson.api.RBlockingQueue;
import org.redisson.config.Config;

/** Idle until it gets a line of input. Then it takes a job, and works on it in the callback. */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) throws IOException {
        Config config = new Config();
        config.useClusterServers().addNodeAddress("redis://127.0.0.1:" + Integer.getInteger("port"));
        RBlockingQueue<String> jobs = Redisson.create(config).getBlockingQueue("jobs");
        jobs.takeAsync().thenAccept(Main::work);
        System.out.println("ready");
        for (int next = System.in.read(); next >= 0; next = System.in.read()) {
            if (next == '\n') {
                jobs.addAsync("invoice");
                System.out.println("{\"queued\":1}");
            }
        }
        System.exit(0);
    }

    private static void work(String job) {
        try {
            TimeUnit.MINUTES.sleep(10);
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        }
    }
}
