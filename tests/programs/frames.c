/* The native methods of Frames.java, and with EMBEDDED a program that starts a JVM and runs it. */
#include <jni.h>
#include <stdlib.h>

void *volatile kept;

/* With a size of 0 it does nothing, so the same compiled code serves to warm up. */
JNIEXPORT void JNICALL Java_Frames_leak(JNIEnv *env, jclass class, jint size) {
    if (size == 0)
        return;
    jmethodID expect = (*env)->GetStaticMethodID(env, class, "expect", "(I)V");
    (*env)->CallStaticVoidMethod(env, class, expect, size);
    kept = malloc(size); // @leak
}

JNIEXPORT void JNICALL Java_Frames_callBack(JNIEnv *env, jclass class, jobject job) {
    (void)class;
    jclass type = (*env)->GetObjectClass(env, job);
    (*env)->CallVoidMethod(env, job, (*env)->GetMethodID(env, type, "run", "()V"));
}

#ifdef EMBEDDED
int main(void) {
    JavaVMOption option = {.optionString = "-Djava.class.path=."};
    JavaVMInitArgs arguments = {.version = JNI_VERSION_1_8, .nOptions = 1, .options = &option};
    JavaVM *vm;
    JNIEnv *env;
    if (JNI_CreateJavaVM(&vm, (void **)&env, &arguments) != JNI_OK)
        return 1;
    jclass class = (*env)->FindClass(env, "Frames");
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "all", "()V"));
    kept = malloc(77777); // @outside
    return (*env)->ExceptionCheck(env);
}
#endif
