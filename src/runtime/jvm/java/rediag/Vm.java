package rediag;

/**
 * What the native library does for us. Nothing here is checked: a field id is valid only for the
 * class that gave it, and only with the reader that fits its kind. {@link Heap} sees to that.
 */
final class Vm {
    private Vm() {}

    static native Object[] loadedClasses();

    /** The ids of the fields that the class itself declares. Unlike reflection, it loads no class. */
    static native long[] fields(Class<?> type);

    static native String fieldName(Class<?> type, long field);

    /** The modifiers, shifted by 8, and the first letter of the descriptor, with L for arrays too. */
    static native int fieldKind(Class<?> type, long field);

    static native Object reference(Object owner, long field);

    static native Object staticReference(Class<?> type, long field);

    /** Reads a long, an int or a boolean. */
    static native long number(Object owner, long field, int letter);

    /** A fresh set of tags, or 0. Closing it forgets them all at once. */
    static native long openTags();

    static native void closeTags(long tags);

    static native void setTag(long tags, Object object, long tag);

    static native long tagOf(long tags, Object object);

    /**
     * Pauses the JVM and tags what the tagged threads have in their frames. Gives each sighting of
     * a tagged connection as its index, shifted by 32, and the thread's; or null if it failed.
     */
    static native long[] markStackRoots(long tags, Object[] virtualThreads);

    static native Object[] marked(long tags, int threads);
}
