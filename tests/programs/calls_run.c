/* Calls the run() of a library that it is linked to. */
int run(void);

int main(void) { return run(); }
