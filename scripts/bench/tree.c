/* tree NODES COPIES: copies a random search tree by recursion, and frees the copy, over and over.
 * Each node has a stack of its own, which spells the way to it. */
#include <stdlib.h>

typedef struct Node {
    struct Node *left, *right;
    long key;
} Node;

__attribute__((noinline)) static Node *copy(const Node *tree) {
    Node *new = malloc(sizeof *new);
    new->key = tree->key;
    new->left = tree->left ? copy(tree->left) : NULL;
    new->right = tree->right ? copy(tree->right) : NULL;
    return new;
}

static void discard(Node *tree) {
    if (!tree)
        return;
    discard(tree->left);
    discard(tree->right);
    free(tree);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    Node *tree = NULL;
    for (long nodes = atol(argv[1]); nodes > 0; nodes--) {
        Node **place = &tree, *new = calloc(1, sizeof *new);
        new->key = random();
        while (*place)
            place = new->key < (*place)->key ? &(*place)->left : &(*place)->right;
        *place = new;
    }
    for (long copies = atol(argv[2]); copies > 0; copies--)
        discard(copy(tree));
    discard(tree);
    return 0;
}
