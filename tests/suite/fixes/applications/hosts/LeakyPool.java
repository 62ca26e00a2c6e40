import java.time.Duration;
import org.apache.commons.pool2.impl.AbandonedConfig;
import redis.clients.jedis.*;

/** Loses the only connection of a pool, and then needs one. */
final class LeakyPool {
    public static void main(String[] arguments) {
        HostAndPort server = new HostAndPort("127.0.0.1", Integer.parseInt(arguments[0]));
        ConnectionPool pool = new ConnectionPool(server, DefaultJedisClientConfig.builder().build());
        pool.setMaxTotal(1);
        // FIX
        // A test cannot wait for five minutes.
        abandoned.setRemoveAbandonedTimeout(Duration.ZERO);
        pool.setAbandonedConfig(abandoned);
        forget(pool);
        System.out.println(pool.getResource().ping());
        System.exit(0);
    }

    private static void forget(ConnectionPool pool) {
        pool.getResource().ping();
    }
}
