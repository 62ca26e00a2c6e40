import io.lettuce.core.*;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import io.lettuce.core.support.ConnectionPoolSupport;
import java.time.Duration;
import java.util.*;
import org.apache.commons.pool2.impl.*;

/** Reads a batch on a pooled connection that has not yet met any node, and then borrows it again. */
final class FlushedBatch {
    public static void main(String[] arguments) throws Exception {
        RedisClusterClient client = RedisClusterClient.create("redis://" + arguments[0]);
        StatefulRedisClusterConnection<String, String> writer = client.connect();
        List<String> keys = new ArrayList<>();
        for (int number = 0; number < 50; number++) {
            keys.add("price:" + number);
            writer.sync().set("price:" + number, String.valueOf(number));
        }
        GenericObjectPool<StatefulRedisClusterConnection<String, String>> pool =
                ConnectionPoolSupport.createGenericObjectPool(client::connect, new GenericObjectPoolConfig<>());
        pool.setMaxTotal(1);

        StatefulRedisClusterConnection<String, String> connection = pool.borrowObject();
        Duration timeout = Duration.ofSeconds(30);
        // FIX
        pool.returnObject(connection);
        for (int number = 0; number < keys.size(); number++) {
            if (!values.get(number).get().equals(String.valueOf(number))) {
                throw new IllegalStateException("The value is not that of " + keys.get(number));
            }
        }
        System.out.println(values.size() + " values, then " + pool.borrowObject().sync().get("price:7"));
        System.exit(0);
    }
}
