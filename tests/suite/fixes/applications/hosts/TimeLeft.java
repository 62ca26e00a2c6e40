import java.util.Collections;
import java.util.concurrent.TimeUnit;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Reads a TTL 200 times, and prints the minutes left of a key and of one that is absent. */
final class TimeLeft {
    public static void main(String[] arguments) {
        JedisConnectionFactory factory =
                new JedisConnectionFactory(new RedisClusterConfiguration(Collections.singleton(arguments[0])));
        factory.afterPropertiesSet();
        StringRedisTemplate template = new StringRedisTemplate(factory);
        template.opsForValue().set("page", "html", 3590, TimeUnit.SECONDS);
        for (int read = 0; read < 200; read++) {
            left(template, "page", TimeUnit.MINUTES);
        }
        System.out.println(left(template, "page", TimeUnit.MINUTES) + " " + left(template, "absent", TimeUnit.MINUTES));
        System.exit(0);
    }

    private static long left(StringRedisTemplate template, String key, TimeUnit unit) {
        // FIX
        return left;
    }
}
