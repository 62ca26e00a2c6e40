import java.time.Duration;
import java.util.Collections;
import org.springframework.data.redis.connection.*;
import org.springframework.data.redis.connection.jedis.*;
import redis.clients.jedis.*;

/** Needs the topology 15 times, each later than the default cache would keep it. */
final class KeptTopology {
    public static void main(String[] arguments) throws InterruptedException {
        RedisClusterConfiguration nodes = new RedisClusterConfiguration(Collections.singleton(arguments[0]));
        JedisConnectionFactory factory = new JedisConnectionFactory(nodes) {
            // FIX
        };
        factory.afterPropertiesSet();
        for (int ping = 0; ping < 15; ping++) {
            factory.getClusterConnection().ping();
            Thread.sleep(110);
        }
        System.out.println(factory.getClusterConnection().ping());
        System.exit(0);
    }
}
