import java.time.Duration;
import org.apache.commons.pool2.impl.GenericObjectPoolConfig;

/** Prints the size, the idle limit and the wait limit of a pool of two, after the fix. */
final class PoolSettings {
    public static void main(String[] arguments) {
        GenericObjectPoolConfig<Object> poolConfig = new GenericObjectPoolConfig<Object>();
        poolConfig.setMaxTotal(2);
        poolConfig.setMaxIdle(2);
        // FIX
        print(poolConfig);
    }

    // The getter is deprecated later, but all that the oldest version has.
    @SuppressWarnings("deprecation")
    private static void print(GenericObjectPoolConfig<Object> config) {
        System.out.println(config.getMaxTotal() + " " + config.getMaxIdle() + " " + config.getMaxWaitMillis());
    }
}
