import io.lettuce.core.RedisClient;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.support.ConnectionPoolSupport;
import org.apache.commons.pool2.impl.*;

/** Reads a key of the wrong type, and prints the error and how many connections are still out. */
final class LettuceLoan {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[0]);
        RedisClient client = RedisClient.create("redis://127.0.0.1:" + port);
        GenericObjectPool<StatefulRedisConnection<String, String>> pool =
                ConnectionPoolSupport.createGenericObjectPool(client::connect, new GenericObjectPoolConfig<>());
        String key = "list";
        String value;
        try {
            // FIX
            System.out.print(value);
        } catch (RuntimeException failure) {
            System.out.print(failure.getMessage().split(" ")[0]);
        }
        System.out.println(", " + pool.getNumActive() + " in use");
        System.exit(0);
    }
}
