package rediag;

import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/** Reads objects' fields. It takes no lock and runs none of the application's code. */
final class Heap {
    private final Map<Class<?>, Shape> shapes = new WeakHashMap<>();
    /** Each object is asked about several times in a row. */
    private Class<?> lastClass;
    private Shape lastShape;

    /** How many objects a walk may remember: few enough to leave a nearly full heap alone. */
    static int walkLimit() {
        Runtime runtime = Runtime.getRuntime();
        long free = runtime.maxMemory() - runtime.totalMemory() + runtime.freeMemory();
        return (int) Math.max(10_000, Math.min(300_000, free / 1000));
    }

    /** Through these, every thread reaches everything. */
    static boolean isBarrier(Object object) {
        return object instanceof Thread || object instanceof Class || object instanceof ClassLoader;
    }

    static void addStatics(Class<?> type, List<Object> found) {
        for (long field : Vm.fields(type)) {
            int kind = Vm.fieldKind(type, field);
            if ((kind & 0xff) == 'L' && Modifier.isStatic(kind >> 8)) {
                found.add(Vm.staticReference(type, field));
            }
        }
    }

    /** Null if the class declares no such static reference. */
    static Object getStatic(Class<?> type, String name) {
        for (long field : Vm.fields(type)) {
            int kind = Vm.fieldKind(type, field);
            if ((kind & 0xff) == 'L' && Modifier.isStatic(kind >> 8) && name.equals(Vm.fieldName(type, field))) {
                return Vm.staticReference(type, field);
            }
        }
        return null;
    }

    /** A copy of one of the JDK's maps. It is empty for anything else, or if the map changed meanwhile. */
    static Map<Object, Object> entries(Object map) {
        Map<Object, Object> copy = new LinkedHashMap<>();
        try {
            if (map instanceof Map && map.getClass().getClassLoader() == null) {
                copy.putAll((Map<?, ?>) map);
            }
        } catch (RuntimeException changedMeanwhile) {
            copy.clear();
        }
        return copy;
    }

    /** Of one of the JDK's collections, or the keys of one of its maps; none for anything else. */
    static List<Object> items(Object container) {
        try {
            if (container instanceof Collection && container.getClass().getClassLoader() == null) {
                return new ArrayList<Object>((Collection<?>) container);
            }
        } catch (RuntimeException changedMeanwhile) {
            return new ArrayList<>();
        }
        return new ArrayList<>(entries(container).keySet());
    }

    Shape shape(Object object) {
        if (object.getClass() != lastClass) {
            lastShape = shapeOfClass(object.getClass());
            lastClass = object.getClass();
        }
        return lastShape;
    }

    /** Null if the owner is null or has no such reference. */
    Object get(Object owner, String name) {
        long[] field = owner == null ? null : shape(owner).fields.get(name);
        return field == null || field[1] != 'L' ? null : Vm.reference(owner, field[0]);
    }

    /** For a field that a library has moved from one object to another. */
    Object either(Object owner, Object otherOwner, String name) {
        Object value = get(owner, name);
        return value == null ? get(otherOwner, name) : value;
    }

    /** Null if the owner is null or has no such number. */
    Long number(Object owner, String name) {
        long[] field = owner == null ? null : shape(owner).fields.get(name);
        return field == null || field[1] == 'L' ? null : Long.valueOf(Vm.number(owner, field[0], (int) field[1]));
    }

    /** May hold nulls, and may be the application's own array, so it is only to be read. */
    Object[] references(Object object) {
        if (object instanceof Object[]) {
            return (Object[]) object;
        }
        long[] fields = shape(object).references;
        Object[] found = new Object[fields.length];
        for (int index = 0; index < fields.length; index++) {
            found[index] = Vm.reference(object, fields[index]);
        }
        return found;
    }

    boolean isLeaf(Object object) {
        if (object == null || object instanceof String) {
            return true;
        }
        return !(object instanceof Object[]) && shape(object).references.length == 0;
    }

    /** What a thread keeps outside its frames: ThreadLocal values, and a subclass's fields. */
    List<Object> belongings(Thread thread) {
        List<Object> found = new ArrayList<>(Arrays.asList(references(thread)));
        for (String map : new String[] {"threadLocals", "inheritableThreadLocals"}) {
            Object table = get(get(thread, map), "table");
            for (Object entry : table == null ? new Object[0] : (Object[]) table) {
                if (entry != null) {
                    found.add(get(entry, "value"));
                }
            }
        }
        return found;
    }

    private Shape shapeOfClass(Class<?> type) {
        Shape shape = shapes.get(type);
        if (shape == null) {
            Class<?> base = type.getSuperclass();
            shape = new Shape(type, base == null ? null : shapeOfClass(base));
            shapes.put(type, shape);
        }
        return shape;
    }
}
