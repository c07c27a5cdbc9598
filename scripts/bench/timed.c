/* timed FILE COMMAND...: runs the command, and writes the seconds that it took to the file. */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    pid_t child;
    int status;
    double start = seconds();
    if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) ||
        waitpid(child, &status, 0) != child || status != 0)
        return 1;
    double taken = seconds() - start;
    FILE *file = fopen(argv[1], "w");
    return !file || fprintf(file, "%f\n", taken) < 0 || fclose(file);
}
