import java.util.Collections;
import java.util.concurrent.TimeUnit;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Writes 200 keys with an expiry, and reads one back. */
final class Expiries {
    public static void main(String[] arguments) {
        JedisConnectionFactory factory =
                new JedisConnectionFactory(new RedisClusterConfiguration(Collections.singleton(arguments[0])));
        factory.afterPropertiesSet();
        StringRedisTemplate template = new StringRedisTemplate(factory);
        String value = "html";
        long millis = 600_500;
        for (int page = 0; page < 200; page++) {
            String key = "page:" + page;
            // FIX
        }
        boolean expires = template.getExpire("page:7") > 0;
        System.out.println(template.opsForValue().get("page:7") + (expires ? " expires" : " stays"));
        System.exit(0);
    }
}
