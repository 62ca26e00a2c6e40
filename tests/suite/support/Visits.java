import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.concurrent.Callable;
import redis.clients.jedis.Jedis;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;

/** Reads keys through one timeout, and logs as an application would. A test can replace the body of read. */
public final class Visits {
    private static final int PORT = Integer.getInteger("port");
    private static final JedisPool pool = new JedisPool(new JedisPoolConfig(), "127.0.0.1", PORT, 2000);
    private static final Jedis kept = pool.getResource();

    private Visits() {}

    static String read(String key) {
        return kept.get(key);
    }

    public static void main(String[] arguments) throws Exception {
        kept.set("name", "secret-value");
        kept.lpush("list", "secret-value");
        log(() -> read("name"));

        // The pause outlasts the time limit, and its end delivers the late reply.
        try (Socket other = new Socket("127.0.0.1", PORT)) {
            other.getOutputStream().write("CLIENT PAUSE 3000\r\n".getBytes(StandardCharsets.US_ASCII));
            other.getInputStream().read();
            log(() -> read("name"));
            other.getOutputStream().write("QUIT\r\n".getBytes(StandardCharsets.US_ASCII));
            while (other.getInputStream().read() >= 0) {
                // The server closes it once the pause is over.
            }
        }
        for (int round = 0; round < 3; round++) {
            log(() -> kept.incr("visits"));
            log(() -> read("name"));
        }
        try (Jedis jedis = pool.getResource()) {
            log(() -> jedis.get("list"));
        }
        System.exit(0);
    }

    private static void log(Callable<?> call) {
        try {
            System.out.println(Instant.now() + " INFO [main] Visits - got " + call.call());
        } catch (Exception failure) {
            System.out.println(Instant.now() + " ERROR [main] Visits - request failed");
            failure.printStackTrace(System.out);
        }
    }
}
