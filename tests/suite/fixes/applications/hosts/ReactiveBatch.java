import io.lettuce.core.KeyValue;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.StatefulRedisClusterConnection;
import reactor.core.publisher.*;

/** Prints the values of keys on three nodes, in the order of the keys. */
final class ReactiveBatch {
    public static void main(String[] arguments) {
        StatefulRedisClusterConnection<String, String> connection =
                RedisClusterClient.create("redis://" + arguments[0]).connect();
        String[] keys = {"a", "b", "c"};
        for (int index = 0; index < keys.length; index++) {
            connection.sync().set(keys[index], String.valueOf(index + 1));
        }
        // FIX
        System.out.println(values.map(KeyValue::getValue).collectList().block());
        System.exit(0);
    }
}
