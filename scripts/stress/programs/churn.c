/* The native methods of Churn.java. */
#include <jni.h>
#include <stdlib.h>

JNIEXPORT jlong JNICALL Java_Churn_block(JNIEnv *env, jclass class, jint size) {
    (void)env, (void)class;
    return (jlong)malloc(size);
}

JNIEXPORT void JNICALL Java_Churn_release(JNIEnv *env, jclass class, jlong block) {
    (void)env, (void)class;
    free((void *)block);
}

JNIEXPORT void JNICALL Java_Churn_callBack(JNIEnv *env, jclass class, jobject job) {
    (void)class;
    jclass type = (*env)->GetObjectClass(env, job);
    (*env)->CallVoidMethod(env, job, (*env)->GetMethodID(env, type, "run", "()V"));
}
