/* The library that a JVM loads. It defines the Java classes and gives them what Java cannot do.
 *
 * A fault here would take the application down, so it holds as little logic as it can. It uses no
 * C library, so one build loads into JVMs on glibc and on musl. `Vm.java` describes the methods. */

#include "jvm.h"

/* Written by build.rs: CLASSES, CLASS_COUNT, AGENT_CLASS and VM_CLASS. */
#include "classes.h"

/* A tag is an index, shifted, and one of these. `StackRoots.java` has the same numbers. */
enum { THREAD = 1, VIRTUAL_THREAD, VIRTUAL_THREAD_LIST, CONNECTION, OWNED, SHARED };
enum { KIND_BITS = 3, KIND_MASK = 7, MOST_SIGHTINGS = 1 << 17 };

typedef struct {
    jboolean has_virtual_threads;
    jint count;
    jlong *sightings;
} Marking;

static Environment java_vm, tool;
static jobject agent_class;

#define POINTER(number) ((void *)(__UINTPTR_TYPE__)(number))
#define NUMBER(pointer) ((jlong)(__UINTPTR_TYPE__)(pointer))
#define NATIVE(name, ...) name(__attribute__((unused)) Environment jni, \
                               __attribute__((unused)) jobject vm, ##__VA_ARGS__)

/* Frees the list. */
static jobject to_array(Environment jni, jint count, jobject *list) {
    jobject element_class = FindClass(jni, "java/lang/Object");
    jobject array = element_class ? NewObjectArray(jni, count, element_class, NULL) : NULL;
    for (jint index = 0; array && index < count; index++) {
        SetObjectArrayElement(jni, array, index, list[index]);
    }
    Deallocate(tool, list);
    return array;
}

static jobject NATIVE(loaded_classes) {
    jint count;
    jobject *classes;
    return GetLoadedClasses(tool, &count, &classes) ? NULL : to_array(jni, count, classes);
}

static jobject NATIVE(fields, jobject class) {
    jint count;
    void **ids;
    if (GetClassFields(tool, class, &count, &ids)) return NewLongArray(jni, 0);
    jobject array = NewLongArray(jni, count);
    for (jint index = 0; array && index < count; index++) {
        jlong id = NUMBER(ids[index]);
        SetLongArrayRegion(jni, array, index, 1, &id);
    }
    Deallocate(tool, ids);
    return array;
}

static jobject NATIVE(field_name, jobject class, jlong field) {
    char *name;
    if (GetFieldName(tool, class, POINTER(field), &name, NULL, NULL)) return NULL;
    jobject text = NewStringUTF(jni, name);
    Deallocate(tool, name);
    return text;
}

static jint NATIVE(field_kind, jobject class, jlong field) {
    char *signature;
    jint modifiers;
    if (GetFieldModifiers(tool, class, POINTER(field), &modifiers)) return 0;
    if (GetFieldName(tool, class, POINTER(field), NULL, &signature, NULL)) return 0;
    jint kind = modifiers << 8 | (signature[0] == '[' ? 'L' : signature[0]);
    Deallocate(tool, signature);
    return kind;
}

static jobject NATIVE(reference, jobject owner, jlong field) {
    return GetObjectField(jni, owner, POINTER(field));
}

static jobject NATIVE(static_reference, jobject class, jlong field) {
    return GetStaticObjectField(jni, class, POINTER(field));
}

static jlong NATIVE(number, jobject owner, jlong field, jint type) {
    if (type == 'J') return GetLongField(jni, owner, POINTER(field));
    if (type == 'I') return GetIntField(jni, owner, POINTER(field));
    return type == 'Z' ? GetBooleanField(jni, owner, POINTER(field)) : 0;
}

static jlong NATIVE(open_tags) {
    static const Capabilities tagging = {.can_tag_objects = 1};
    Environment tags;
    if (GetEnv(java_vm, &tags, JVMTI_VERSION)) return 0;
    if (!AddCapabilities(tags, &tagging)) return NUMBER(tags);
    DisposeEnvironment(tags);
    return 0;
}

static void NATIVE(close_tags, jlong tags) {
    DisposeEnvironment((Environment)POINTER(tags));
}

static void NATIVE(set_tag, jlong tags, jobject object, jlong tag) {
    SetTag((Environment)POINTER(tags), object, tag);
}

static jlong NATIVE(tag_of, jlong tags, jobject object) {
    jlong tag;
    return GetTag((Environment)POINTER(tags), object, &tag) ? 0 : tag;
}

/* Runs while the JVM is paused. HotSpot reports the stacks first, so the first root of another
 * kind ends the walk, and the pause does not depend on the size of the heap. */
static jint mark(jint reference, const StackLocal *local, jlong class_tag, jlong referrer_class_tag,
                 jlong size, jlong *tag, jlong *referrer_tag, jint length, void *state) {
    (void)class_tag, (void)referrer_class_tag, (void)size, (void)referrer_tag, (void)length;
    Marking *marking = state;
    jlong kind = *tag & KIND_MASK;
    /* The frames of a parked virtual thread are reported only when the walk enters it. */
    if (kind == VIRTUAL_THREAD || kind == VIRTUAL_THREAD_LIST) return VISIT_OBJECTS;
    if (reference == REFERENCE_JNI_LOCAL || reference == REFERENCE_THREAD) return 0;
    if (reference != REFERENCE_STACK_LOCAL) return marking->has_virtual_threads ? 0 : VISIT_ABORT;
    if (!local->thread_tag) return 0;

    jlong thread = local->thread_tag >> KIND_BITS;
    jlong owned = thread << KIND_BITS | OWNED;
    if (kind == CONNECTION) {
        if (marking->count == MOST_SIGHTINGS) return VISIT_ABORT;
        marking->sightings[marking->count++] = *tag >> KIND_BITS << 32 | thread;
    } else if (kind == 0) {
        *tag = owned;
    } else if (kind == OWNED && *tag != owned) {
        *tag = SHARED;
    }
    return 0;
}

static jobject NATIVE(mark_stack_roots, jlong tags, jobject virtual_threads) {
    static const HeapCallbacks callbacks = {.reference = mark};
    Marking marking = {virtual_threads != NULL, 0, NULL};
    if (Allocate(tool, MOST_SIGHTINGS * sizeof(jlong), &marking.sightings)) return NULL;
    jint error = FollowReferences((Environment)POINTER(tags), 0, NULL, NULL, &callbacks, &marking);
    jobject array = error || marking.count == MOST_SIGHTINGS ? NULL : NewLongArray(jni, marking.count);
    if (array) SetLongArrayRegion(jni, array, 0, marking.count, marking.sightings);
    Deallocate(tool, marking.sightings);
    return array;
}

static jobject NATIVE(marked, jlong tags, jint threads) {
    jlong *wanted;
    if (Allocate(tool, (threads + 1) * sizeof(jlong), &wanted)) return NULL;
    for (jlong thread = 0; thread < threads; thread++) wanted[thread] = thread << KIND_BITS | OWNED;
    wanted[threads] = SHARED;
    jint count;
    jobject *objects;
    jint error =
        GetObjectsWithTags((Environment)POINTER(tags), threads + 1, wanted, &count, &objects, NULL);
    Deallocate(tool, wanted);
    return error ? NULL : to_array(jni, count, objects);
}

#define METHOD(name, signature, function) {name, signature, (void (*)(void))function}

static const NativeMethod METHODS[] = {
    METHOD("loadedClasses", "()[Ljava/lang/Object;", loaded_classes),
    METHOD("fields", "(Ljava/lang/Class;)[J", fields),
    METHOD("fieldName", "(Ljava/lang/Class;J)Ljava/lang/String;", field_name),
    METHOD("fieldKind", "(Ljava/lang/Class;J)I", field_kind),
    METHOD("reference", "(Ljava/lang/Object;J)Ljava/lang/Object;", reference),
    METHOD("staticReference", "(Ljava/lang/Class;J)Ljava/lang/Object;", static_reference),
    METHOD("number", "(Ljava/lang/Object;JI)J", number),
    METHOD("openTags", "()J", open_tags),
    METHOD("closeTags", "(J)V", close_tags),
    METHOD("setTag", "(JLjava/lang/Object;J)V", set_tag),
    METHOD("tagOf", "(JLjava/lang/Object;)J", tag_of),
    METHOD("markStackRoots", "(J[Ljava/lang/Object;)[J", mark_stack_roots),
    METHOD("marked", "(JI)[Ljava/lang/Object;", marked),
};

/* A class loader of their own keeps the classes out of the application's sight. */
static jobject define_classes(Environment jni) {
    jobject loader_class = FindClass(jni, "java/security/SecureClassLoader");
    if (!loader_class) return NULL;
    void *constructor = GetMethodID(jni, loader_class, "<init>", "(Ljava/lang/ClassLoader;)V");
    jlong no_parent = 0;
    jobject loader = constructor ? NewObjectA(jni, loader_class, constructor, &no_parent) : NULL;
    if (!loader) return NULL;

    jobject classes[CLASS_COUNT];
    for (int index = 0; index < CLASS_COUNT; index++) {
        classes[index] = DefineClass(jni, NULL, loader, CLASSES[index].bytes, CLASSES[index].size);
        if (!classes[index]) return NULL;
    }
    if (RegisterNatives(jni, classes[VM_CLASS], METHODS, sizeof METHODS / sizeof *METHODS)) return NULL;
    return NewGlobalRef(jni, classes[AGENT_CLASS]);
}

/* Later attaches find the classes already there. */
static jint start(Environment jni, const char *folder) {
    if (!agent_class) agent_class = define_classes(jni);
    if (!agent_class) return 2;
    void *method = GetStaticMethodID(jni, agent_class, "start", "(Ljava/lang/String;)V");
    jobject argument = method ? NewStringUTF(jni, folder) : NULL;
    if (!argument) return 3;
    CallStaticVoidMethodA(jni, agent_class, method, &argument);
    return ExceptionCheck(jni) ? 4 : 0;
}

__attribute__((visibility("default"))) jint Agent_OnAttach(Environment vm, char *folder, void *reserved) {
    (void)reserved;
    Environment jni;
    java_vm = vm;
    if (!folder || GetEnv(vm, &jni, JNI_VERSION)) return 1;
    if (!tool && GetEnv(vm, &tool, JVMTI_VERSION)) return 1;
    jint status = 1;
    if (!PushLocalFrame(jni, CLASS_COUNT + 16)) {
        status = start(jni, folder);
        PopLocalFrame(jni, NULL);
    }
    ExceptionClear(jni);
    /* After a failure some JVMs unload the library, which is safe because no thread was started. */
    return status;
}
