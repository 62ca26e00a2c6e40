import io.lettuce.core.RedisClient;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.api.async.RedisAsyncCommands;
import java.util.concurrent.*;
import java.util.function.Consumer;

/** Reads a key whose value names another, first by chaining and then in a callback that waits. */
final class LettuceCallbacks {
    public static void main(String[] arguments) throws Exception {
        StatefulRedisConnection<String, String> connection =
                RedisClient.create("redis://127.0.0.1:" + arguments[0]).connect();
        RedisAsyncCommands<String, String> async = connection.async();
        String key = "first";
        connection.sync().set(key, "second");
        connection.sync().set("second", "found");

        // The replies come only once the callbacks are attached, so that the event loop meets them.
        connection.setAutoFlushCommands(false);
        // FIX
        CompletableFuture<String> moved = new CompletableFuture<>();
        CompletionStage<String> future = async.get(key);
        Consumer<String> callback = value -> moved.complete(connection.sync().get(value));
        Executor executor = Executors.newSingleThreadExecutor();
        // OFFLOAD
        connection.setAutoFlushCommands(true);
        connection.flushCommands();
        System.out.println(result.toCompletableFuture().get() + " " + moved.get());
        System.exit(0);
    }
}
