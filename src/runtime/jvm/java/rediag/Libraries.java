package rediag;

import java.io.IOException;
import java.io.InputStream;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The client libraries whose classes are loaded, and so really in use. */
final class Libraries {
    /** The Maven group and artifact, and the end of the name of a class that every version loads. */
    private static final String[][] KNOWN = {
        {"redis.clients", "jedis", "redis.clients.jedis.Connection"},
        {"org.apache.commons", "commons-pool2", "commons.pool2.impl.GenericObjectPool"},
        {"io.lettuce", "lettuce-core", "io.lettuce.core.AbstractRedisClient"},
        {"org.springframework.data", "spring-data-redis", "data.redis.connection.RedisConnectionFactory"},
        {"org.springframework.boot", "spring-boot", "org.springframework.boot.SpringApplication"},
        {"org.redisson", "redisson", "org.redisson.Redisson"},
    };

    private Libraries() {}

    static List<Json> among(Object[] classes) {
        List<Json> found = new ArrayList<>();
        for (String[] library : KNOWN) {
            for (Object loaded : classes) {
                Class<?> type = (Class<?>) loaded;
                if (type.getName().endsWith(library[2])) {
                    found.add(new Json().put("name", library[1]).put("version", version(type, library[0], library[1])));
                }
            }
        }
        return found;
    }

    /** The manifest is not asked: in a merged jar it has the application's version. */
    private static String version(Class<?> type, String group, String artifact) {
        CodeSource source = type.getProtectionDomain().getCodeSource();
        String jar = source == null ? "" : String.valueOf(source.getLocation());
        Matcher named = Pattern.compile("/" + artifact + "-(\\d[^/!]*)\\.jar").matcher(jar);
        if (named.find()) {
            return named.group(1);
        }
        String pom = "/META-INF/maven/" + group + "/" + artifact + "/pom.properties";
        try (InputStream stream = type.getResourceAsStream(pom)) {
            Properties properties = new Properties();
            if (stream != null) {
                properties.load(stream);
            }
            return properties.getProperty("version");
        } catch (IOException unreadable) {
            return null;
        }
    }
}
