import redis.clients.jedis.*;

/** Reads a key of the wrong type, and prints the error and how many connections are still out. */
final class PipelineLoan {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[0]);
        RedisClusterClient cluster = RedisClusterClient.create(new HostAndPort("127.0.0.1", port));
        String key = "list";
        Response<String> reply;
        try {
            // FIX
            System.out.print(reply.get());
        } catch (RuntimeException failure) {
            System.out.print(failure.getMessage().split(" ")[0]);
        }
        System.out.println(", " + cluster.getClusterNodes().values().iterator().next().getNumActive() + " in use");
        System.exit(0);
    }
}
