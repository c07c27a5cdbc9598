/* The native side of Depth.java. As an agent, it prepares what AsyncGetCallTrace needs. */
#include <dlfcn.h>
#include <jvmti.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

enum { CALLS = 200000, MOST_FRAMES = 64 };

struct frame {
    jint bytecode;
    jmethodID method;
};

struct trace {
    JNIEnv *env;
    jint count;
    struct frame *frames;
};

void *volatile block;

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void *pairs(void *result) {
    double start = nanoseconds();
    for (int call = 0; call < CALLS; call++) {
        block = malloc(64);
        free(block);
    }
    *(double *)result = (nanoseconds() - start) / CALLS;
    return NULL;
}

/* What a pair costs more here than on a thread with no Java frames. */
static double added(void) {
    double here, elsewhere;
    pthread_t thread;
    pairs(&here);
    if (pthread_create(&thread, NULL, pairs, &elsewhere) || pthread_join(thread, NULL))
        abort();
    return here - elsewhere;
}

static double traces(JNIEnv *env) {
    void (*take)(struct trace *, jint, void *) = dlsym(RTLD_DEFAULT, "AsyncGetCallTrace");
    struct frame frames[MOST_FRAMES];
    struct trace trace = {env, 0, frames};
    ucontext_t context;
    getcontext(&context);
    double start = nanoseconds();
    for (int call = 0; call < CALLS; call++)
        take(&trace, MOST_FRAMES, &context);
    if (trace.count != 30)
        abort();
    return (nanoseconds() - start) / CALLS;
}

JNIEXPORT jdouble JNICALL Java_Depth_measure(JNIEnv *env, jclass class, jint what) {
    (void)class;
    return what == 0 ? 0 : what == 1 ? added() : traces(env);
}

static void JNICALL on_class(jvmtiEnv *tool, JNIEnv *env, jthread thread, jclass class) {
    (void)env, (void)thread;
    jint count;
    jmethodID *methods;
    if ((*tool)->GetClassMethods(tool, class, &count, &methods) == JVMTI_ERROR_NONE)
        (*tool)->Deallocate(tool, (unsigned char *)methods);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)options, (void)reserved;
    jvmtiEnv *tool;
    jvmtiEventCallbacks callbacks = {.ClassLoad = on_class, .ClassPrepare = on_class};
    return (*vm)->GetEnv(vm, (void **)&tool, JVMTI_VERSION_1_0) ||
           (*tool)->SetEventCallbacks(tool, &callbacks, sizeof callbacks) ||
           (*tool)->SetEventNotificationMode(tool, JVMTI_ENABLE, JVMTI_EVENT_CLASS_LOAD, NULL) ||
           (*tool)->SetEventNotificationMode(tool, JVMTI_ENABLE, JVMTI_EVENT_CLASS_PREPARE, NULL);
}
