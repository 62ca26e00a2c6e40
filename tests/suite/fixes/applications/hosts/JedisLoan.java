import redis.clients.jedis.*;

/** Reads a key of the wrong type, and prints the error and how many connections are still out. */
final class JedisLoan {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(arguments[0]);
        JedisPool pool = new JedisPool("127.0.0.1", port);
        String key = "list";
        String value;
        try {
            // FIX
            System.out.print(value);
        } catch (RuntimeException failure) {
            System.out.print(failure.getMessage().split(" ")[0]);
        }
        System.out.println(", " + pool.getNumActive() + " in use");
        System.exit(0);
    }
}
