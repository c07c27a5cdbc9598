/* parser ROUNDS: a recursive-descent parser builds the syntax tree of a text of random expressions,
 * over and over. Hardly two allocations in a row have the same stack. */
#include <stdlib.h>
#include <string.h>

#define STATEMENTS 4000
#define DEPTH 7
#define SPLIT __attribute__((noinline))

typedef struct Node {
    struct Node *left, *right;
    char *name;
    char kind;
} Node;

static char text[1 << 22], *end = text;
static const char *at;

static void write_expression(int depth) {
    int choice = depth == DEPTH ? 0 : rand() % 8;
    if (choice < 2) {
        for (int letters = 1 + rand() % 8; letters > 0; letters--)
            *end++ = (char)('a' + rand() % 26);
    } else if (choice < 6) {
        write_expression(depth + 1);
        *end++ = choice < 4 ? '+' : '*';
        write_expression(depth + 1);
    } else {
        *end++ = choice == 6 ? '(' : '[';
        write_expression(depth + 1);
        *end++ = choice == 6 ? ')' : ']';
    }
}

SPLIT static Node *node(char kind, Node *left, Node *right) {
    Node *new = malloc(sizeof *new);
    *new = (Node){left, right, NULL, kind};
    return new;
}

static Node *sum(void);

SPLIT static Node *name(void) {
    const char *start = at;
    while (*at >= 'a' && *at <= 'z')
        at++;
    Node *new = node('n', NULL, NULL);
    new->name = strndup(start, (size_t)(at - start));
    return new;
}

SPLIT static Node *list(void) {
    Node *items = sum();
    at++;
    return node('[', items, NULL);
}

SPLIT static Node *factor(void) {
    if (*at != '(' && *at != '[')
        return name();
    if (*at++ == '[')
        return list();
    Node *inner = sum();
    at++;
    return inner;
}

SPLIT static Node *product(void) {
    Node *left = factor();
    for (; *at == '*'; left = node('*', left, factor()))
        at++;
    return left;
}

SPLIT static Node *sum(void) {
    Node *left = product();
    for (; *at == '+'; left = node('+', left, product()))
        at++;
    return left;
}

static void discard(Node *tree) {
    if (!tree)
        return;
    discard(tree->left);
    discard(tree->right);
    free(tree->name);
    free(tree);
}

int main(int argc, char **argv) {
    if (argc != 2)
        return 2;
    for (int i = 0; i < STATEMENTS; i++) {
        write_expression(0);
        *end++ = ';';
    }
    for (int rounds = atoi(argv[1]); rounds > 0; rounds--) {
        Node *program = NULL;
        for (at = text; at < end; at++)
            program = node(';', program, sum());
        discard(program);
    }
    return 0;
}
