// The native methods of Memory.java. With -DEMBEDDER, a program that runs Garbage
// in a JVM of its own: `embedder LIBJVM destroy|exit`.
#include <dlfcn.h>
#include <dripline.h>
#include <jni.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef EMBEDDER

JNIEXPORT jlong JNICALL Java_Memory_take(JNIEnv *env, jclass class, jint bytes) {
    (void)env, (void)class;
    void *volatile block = malloc(bytes);
    return (jlong)block;
}

JNIEXPORT void JNICALL Java_Memory_give(JNIEnv *env, jclass class, jlong block) {
    (void)env, (void)class;
    free((void *)block);
}

JNIEXPORT void JNICALL Java_Memory_snapshot(JNIEnv *env, jclass class) {
    (void)env, (void)class;
    dripline_snapshot("native");
}

JNIEXPORT void JNICALL Java_Memory_signal(JNIEnv *env, jclass class, jint number) {
    (void)env, (void)class;
    kill(getpid(), number);
}

#else

int main(int argc, char **argv) {
#ifdef LINKED
    __typeof__(JNI_CreateJavaVM) *create = JNI_CreateJavaVM;
#else
    if (dlsym(RTLD_DEFAULT, "JNI_CreateJavaVM"))
        return 3;
    __typeof__(JNI_CreateJavaVM) *create = dlsym(dlopen(argv[1], RTLD_NOW), "JNI_CreateJavaVM");
#endif
    // The last stops the periodic check of signal handlers, which reads what `exit` has freed.
    JavaVMOption options[] = {{"-Djava.class.path=.", NULL},
                              {"-Xcheck:jni", NULL},
                              {"-XX:+AllowUserSignalHandlers", NULL}};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 3, options, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    if (argc != 3 || create(&vm, (void **)&env, &arguments) != JNI_OK)
        return 4;
    jclass garbage = (*env)->FindClass(env, "Garbage");
    (*env)->CallStaticVoidMethod(env, garbage,
                                 (*env)->GetStaticMethodID(env, garbage, "drop", "()V"));
    if ((*env)->ExceptionCheck(env))
        return 5;
    return strcmp(argv[2], "destroy") == 0 ? (*vm)->DestroyJavaVM(vm) : 0;
}

#endif
