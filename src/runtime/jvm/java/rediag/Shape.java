package rediag;

import java.lang.ref.Reference;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;

/** The instance fields of a class, inherited ones included, and what sort of class it is. */
final class Shape {
    /** Each field's id and descriptor letter. A base class's field hides a subclass's namesake. */
    final Map<String, long[]> fields = new HashMap<>();
    /** The strong references; for a thread, only those that a subclass adds. */
    final long[] references;
    final boolean isPool;
    /** Spring and Lettuce list here every connection that they have made, which makes nobody a holder. */
    final boolean isLoanRegister;
    final boolean isRedissonManager;
    final boolean isAboutRedis;

    Shape(Class<?> type, Shape base) {
        long[] found = base == null ? new long[0] : base.references;
        boolean isPlumbing = type == Reference.class
                || Thread.class.isAssignableFrom(type) && type.getName().startsWith("java.lang.");
        for (long field : Vm.fields(type)) {
            int kind = Vm.fieldKind(type, field);
            if (kind == 0 || Modifier.isStatic(kind >> 8)) {
                continue;
            }
            fields.put(Vm.fieldName(type, field), new long[] {field, kind & 0xff});
            if ((kind & 0xff) == 'L' && !isPlumbing) {
                found = Arrays.copyOf(found, found.length + 1);
                found[found.length - 1] = field;
            }
        }
        references = found;
        if (base != null) {
            fields.putAll(base.fields);
        }
        // By the end of the name, since a shaded library is in another package.
        isPool = base != null && base.isPool || type.getName().endsWith("pool2.impl.GenericObjectPool");
        isLoanRegister = base != null && base.isLoanRegister
                || type.getName().endsWith("lettuce.LettucePoolingConnectionProvider")
                || type.getName().endsWith("lettuce.core.AbstractRedisClient");
        isRedissonManager = base != null && base.isRedissonManager
                || type.getName().endsWith("redisson.connection.MasterSlaveConnectionManager");
        String name = type.getName().toLowerCase(Locale.ROOT);
        isAboutRedis = base != null && base.isAboutRedis
                || name.contains("redis") || name.contains("jedis") || name.contains("valkey") || name.contains("lettuce");
    }
}
