/* Ten threads hold a large block each, one after the other, so the peak is one block. */
#include "test.h"
#include <pthread.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void *work(void *unused) {
    for (int i = 0; i < 2000; i++) {
        pthread_mutex_lock(&turn);
        free(KEEP(malloc(100000)));
        pthread_mutex_unlock(&turn);
    }
    return unused;
}

int main(void) {
    pthread_t threads[10];
    for (int i = 0; i < 10; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 10; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
