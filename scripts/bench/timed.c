/* timed FILE COMMAND...: runs the command, and writes its seconds of CPU time to the file. */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

extern char **environ;

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

int main(int argc, char **argv) {
    pid_t child;
    int status;
    struct rusage usage;
    if (argc < 3 || posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) ||
        wait4(child, &status, 0, &usage) != child || status != 0)
        return 1;
    double taken = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    FILE *file = fopen(argv[1], "w");
    return !file || fprintf(file, "%f\n", taken) < 0 || fclose(file);
}
