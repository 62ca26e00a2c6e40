import java.util.concurrent.*;
import java.util.function.Consumer;
import org.redisson.Redisson;
import org.redisson.api.RFuture;
import org.redisson.config.Config;

/** Prints the name of the thread that runs a callback. */
final class RedissonCallback {
    public static void main(String[] arguments) throws Exception {
        Config config = new Config();
        config.useClusterServers().setMasterConnectionMinimumIdleSize(1).addNodeAddress("redis://" + arguments[0]);
        RFuture<Object> future = Redisson.create(config).getBucket("absent").getAsync();
        CompletableFuture<String> thread = new CompletableFuture<>();
        Consumer<Object> callback = value -> thread.complete(Thread.currentThread().getName());
        Executor executor = Executors.newSingleThreadExecutor(work -> new Thread(work, "own"));
        // FIX
        System.out.println(thread.get());
        System.exit(0);
    }
}
