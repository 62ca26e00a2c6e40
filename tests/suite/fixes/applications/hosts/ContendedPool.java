import java.util.Collections;
import java.util.concurrent.*;
import redis.clients.jedis.*;

/** Many threads borrow a connection just as another closes it. */
final class ContendedPool {
    public static void main(String[] arguments) throws Exception {
        JedisPool pool = new JedisPool("127.0.0.1", Integer.parseInt(arguments[0]));
        Callable<Boolean> borrow = () -> {
            try (Jedis jedis = pool.getResource()) {
                return jedis.isConnected();
            }
        };
        for (Future<Boolean> loan : Executors.newFixedThreadPool(32).invokeAll(Collections.nCopies(50_000, borrow))) {
            loan.get();
        }
        System.out.println(pool.getNumActive() + " in use");
        System.exit(0);
    }
}
