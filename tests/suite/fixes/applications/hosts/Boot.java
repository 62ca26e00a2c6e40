import org.apache.commons.pool2.impl.GenericObjectPoolConfig;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.data.redis.RedisAutoConfiguration;
import org.springframework.boot.autoconfigure.data.redis.RedisProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.data.redis.connection.jedis.JedisConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.connection.lettuce.LettucePoolingClientConfiguration;

/** Prints what Spring Boot makes of application.properties. It opens no connection. */
final class Boot {
    public static void main(String[] arguments) {
        String client = arguments[0].equals("jedis") ? "jedis" : "lettuce";
        ApplicationContext context = SpringApplication.run(RedisAutoConfiguration.class,
                "--spring.main.banner-mode=off", "--spring.redis.client-type=" + client,
                "--spring.data.redis.client-type=" + client);
        if (arguments[0].equals("refresh")) {
            RedisProperties.Lettuce lettuce = context.getBean(RedisProperties.class).getLettuce();
            System.out.println(lettuce.getCluster().getRefresh().isDynamicRefreshSources());
        } else if (client.equals("jedis")) {
            print(context.getBean(JedisConnectionFactory.class).getPoolConfig());
        } else {
            Object configuration = context.getBean(LettuceConnectionFactory.class).getClientConfiguration();
            print(((LettucePoolingClientConfiguration) configuration).getPoolConfig());
        }
        System.exit(0);
    }

    private static void print(GenericObjectPoolConfig<?> pool) {
        System.out.println(pool.getMaxTotal() + " " + pool.getMaxIdle() + " " + pool.getMaxWaitDuration().toMillis());
    }
}
