package com.example.shop;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;

/** A service's threads, and its own record of how they fare. */
public final class Workers {
    /** One request. */
    public interface Task {
        void run(int worker) throws Exception;
    }

    private static final List<Thread> THREADS = new CopyOnWriteArrayList<>();
    private static final AtomicLong DONE = new AtomicLong();
    private static final AtomicLong FAILED = new AtomicLong();

    private Workers() {}

    /** Each thread runs the task again and again, resting for so many milliseconds in between. */
    public static void start(String name, int count, int rest, Task task) {
        for (int number = 0; number < count; number++) {
            int worker = number;
            Thread thread = new Thread(() -> serve(task, worker, rest), name + "-" + number);
            THREADS.add(thread);
            thread.start();
        }
    }

    public static void sleep(long milliseconds) {
        try {
            Thread.sleep(milliseconds);
        } catch (InterruptedException stopped) {
            Thread.currentThread().interrupt();
        }
    }

    /** Each line of input is part of a frame, and the answer says how many threads have that frame. */
    public static void answerUntilTheInputEnds() throws IOException {
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String frame = input.readLine(); frame != null; frame = input.readLine()) {
            int there = 0;
            for (Thread thread : THREADS) {
                there += Arrays.toString(thread.getStackTrace()).contains(frame) ? 1 : 0;
            }
            System.out.println("{\"done\":" + DONE + ",\"failed\":" + FAILED + ",\"there\":" + there + "}");
        }
        Runtime.getRuntime().halt(0);
    }

    private static void serve(Task task, int worker, int rest) {
        while (true) {
            try {
                task.run(worker);
                DONE.incrementAndGet();
            } catch (Exception failure) {
                FAILED.incrementAndGet();
            }
            if (rest > 0) {
                sleep(rest);
            }
        }
    }
}
