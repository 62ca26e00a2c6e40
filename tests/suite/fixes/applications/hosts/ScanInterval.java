import org.redisson.config.*;

/** Prints what the fix makes of a scan interval. */
final class ScanInterval {
    public static void main(String[] arguments) {
        Config config = new Config();
        config.useClusterServers().setScanInterval(Integer.parseInt(arguments[0]));
        // FIX
        System.out.println(config.useClusterServers().getScanInterval());
    }
}
