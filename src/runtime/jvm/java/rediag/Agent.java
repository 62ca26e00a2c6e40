package rediag;

import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * One visit of a console: a daemon thread that answers requests from a pipe. It does nothing
 * unasked, and it ends when the pipe closes, however the other end went.
 */
final class Agent extends Thread {
    private final InputStream requests;
    private final OutputStream replies;
    private final Heap heap = new Heap();
    private final Discovery discovery = new Discovery(heap);
    private final Resources resources = new Resources(heap, discovery);

    private Agent(InputStream requests, OutputStream replies) {
        super("rediag-agent");
        this.requests = requests;
        this.replies = replies;
        setDaemon(true);
        setContextClassLoader(null);
    }

    static void start(String folder) throws IOException {
        File in = new File(folder, "requests");
        File out = new File(folder, "replies");
        // Opening one end of a pipe blocks until the other is open, so both are held for a moment.
        try (RandomAccessFile wholeIn = new RandomAccessFile(in, "rw");
                RandomAccessFile wholeOut = new RandomAccessFile(out, "rw")) {
            if (wholeIn.getFD().valid() && wholeOut.getFD().valid()) {
                new Agent(new FileInputStream(in), new FileOutputStream(out)).start();
            }
        }
    }

    @Override
    public void run() {
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(requests, StandardCharsets.UTF_8));
                OutputStream output = replies) {
            for (String request = lines.readLine(); request != null; request = lines.readLine()) {
                output.write((answerOrExplain(request) + "\n").getBytes(StandardCharsets.UTF_8));
            }
        } catch (Throwable consoleHasLeft) {
            // Nothing may reach the application's handler of uncaught exceptions.
        }
    }

    private Json answerOrExplain(String request) {
        try {
            return answer(request);
        } catch (Throwable failure) {
            // The message is left out, since it could quote the application's data.
            String reason = "the agent failed with " + failure.getClass().getName();
            return Json.message("unavailable").put("what", request.split("\"")[3]).put("reason", reason);
        }
    }

    private Json answer(String request) throws InterruptedException {
        if (request.contains("\"resources\"")) {
            return resources.sample();
        }
        if (request.contains("\"holders\"")) {
            // The frames of one agent's walk must not be in another's.
            synchronized (Agent.class) {
                return Snapshot.take(heap, discovery, resources);
            }
        }
        if (request.contains("\"libraries\"")) {
            Object[] classes = Vm.loadedClasses();
            discovery.searchStatics(classes);
            return Json.message("libraries").put("libraries", Libraries.among(classes));
        }
        List<Json> pools = new ArrayList<>();
        for (Pool pool : discovery.pools()) {
            pools.add(pool.describe(pool.waiters().size()));
        }
        pools.addAll(resources.redissonPools());
        return Json.message("pools").put("pools", pools);
    }
}
