/* The little of JNI and JVMTI that the agent uses, so that building needs no JDK.
 *
 * An environment is a pointer to a table of functions. The specifications fix each function's
 * place in its table, and never change it. */

typedef int jint;
typedef long long jlong;
typedef unsigned char jboolean;
typedef void *jobject;
typedef void (*const **Environment)(void);

#define NULL ((void *)0)
#define JNI_VERSION 0x00010006
#define JVMTI_VERSION 0x30010100

#define CALL(env, place, result, parameters, ...) \
    ((result(*) parameters)(*(env))[place])(env, ##__VA_ARGS__)
#define E Environment
#define O jobject

#define GetEnv(vm, ...) CALL(vm, 6, jint, (E, E *, jint), __VA_ARGS__)

typedef struct {
    const char *name, *signature;
    void (*function)(void);
} NativeMethod;

#define DefineClass(jni, ...) CALL(jni, 5, O, (E, const char *, O, const void *, jint), __VA_ARGS__)
#define FindClass(jni, ...) CALL(jni, 6, O, (E, const char *), __VA_ARGS__)
#define ExceptionClear(jni) CALL(jni, 17, void, (E))
#define PushLocalFrame(jni, ...) CALL(jni, 19, jint, (E, jint), __VA_ARGS__)
#define PopLocalFrame(jni, ...) CALL(jni, 20, O, (E, O), __VA_ARGS__)
#define NewGlobalRef(jni, ...) CALL(jni, 21, O, (E, O), __VA_ARGS__)
#define NewObjectA(jni, ...) CALL(jni, 30, O, (E, O, void *, const void *), __VA_ARGS__)
#define GetMethodID(jni, ...) CALL(jni, 33, void *, (E, O, const char *, const char *), __VA_ARGS__)
#define GetObjectField(jni, ...) CALL(jni, 95, O, (E, O, void *), __VA_ARGS__)
#define GetBooleanField(jni, ...) CALL(jni, 96, jboolean, (E, O, void *), __VA_ARGS__)
#define GetIntField(jni, ...) CALL(jni, 100, jint, (E, O, void *), __VA_ARGS__)
#define GetLongField(jni, ...) CALL(jni, 101, jlong, (E, O, void *), __VA_ARGS__)
#define GetStaticMethodID(jni, ...) \
    CALL(jni, 113, void *, (E, O, const char *, const char *), __VA_ARGS__)
#define CallStaticVoidMethodA(jni, ...) \
    CALL(jni, 143, void, (E, O, void *, const void *), __VA_ARGS__)
#define GetStaticObjectField(jni, ...) CALL(jni, 145, O, (E, O, void *), __VA_ARGS__)
#define NewStringUTF(jni, ...) CALL(jni, 167, O, (E, const char *), __VA_ARGS__)
#define NewObjectArray(jni, ...) CALL(jni, 172, O, (E, jint, O, O), __VA_ARGS__)
#define SetObjectArrayElement(jni, ...) CALL(jni, 174, void, (E, O, jint, O), __VA_ARGS__)
#define NewLongArray(jni, ...) CALL(jni, 180, O, (E, jint), __VA_ARGS__)
#define SetLongArrayRegion(jni, ...) \
    CALL(jni, 212, void, (E, O, jint, jint, const jlong *), __VA_ARGS__)
#define RegisterNatives(jni, ...) CALL(jni, 215, jint, (E, O, const NativeMethod *, jint), __VA_ARGS__)
#define ExceptionCheck(jni) CALL(jni, 228, jboolean, (E))

/* JVMTI numbers its functions from 1. Each returns 0 or an error. */
#define TOOL(env, number, parameters, ...) CALL(env, number - 1, jint, parameters, ##__VA_ARGS__)

typedef struct {
    unsigned can_tag_objects : 1;
    unsigned others[3];
} Capabilities;

/* The head of the description of a stack root. */
typedef struct {
    jlong thread_tag;
} StackLocal;

typedef struct {
    void *iteration;
    jint (*reference)(jint, const StackLocal *, jlong, jlong, jlong, jlong *, jlong *, jint, void *);
    void *others[14];
} HeapCallbacks;

enum { REFERENCE_STACK_LOCAL = 24, REFERENCE_JNI_LOCAL = 25, REFERENCE_THREAD = 26 };
enum { VISIT_OBJECTS = 0x100, VISIT_ABORT = 0x8000 };

#define Allocate(env, ...) TOOL(env, 46, (E, jlong, jlong **), __VA_ARGS__)
#define Deallocate(env, ...) TOOL(env, 47, (E, void *), __VA_ARGS__)
#define GetClassFields(env, ...) TOOL(env, 53, (E, O, jint *, void ***), __VA_ARGS__)
#define GetFieldName(env, ...) TOOL(env, 60, (E, O, void *, char **, char **, char **), __VA_ARGS__)
#define GetFieldModifiers(env, ...) TOOL(env, 62, (E, O, void *, jint *), __VA_ARGS__)
#define GetLoadedClasses(env, ...) TOOL(env, 78, (E, jint *, O **), __VA_ARGS__)
#define GetTag(env, ...) TOOL(env, 106, (E, O, jlong *), __VA_ARGS__)
#define SetTag(env, ...) TOOL(env, 107, (E, O, jlong), __VA_ARGS__)
#define GetObjectsWithTags(env, ...) \
    TOOL(env, 114, (E, jint, const jlong *, jint *, O **, jlong **), __VA_ARGS__)
#define FollowReferences(env, ...) \
    TOOL(env, 115, (E, jint, O, O, const HeapCallbacks *, void *), __VA_ARGS__)
#define DisposeEnvironment(env) TOOL(env, 127, (E))
#define AddCapabilities(env, ...) TOOL(env, 142, (E, const Capabilities *), __VA_ARGS__)
