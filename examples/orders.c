/* Takes 1,000 orders. It never frees a rejected order, nor any customer's name. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct order {
    char *customer;
    int quantity;
    char notes[244];
};

static struct order *parse_order(const char *customer, int quantity) {
    struct order *order = calloc(1, sizeof *order);
    order->customer = strdup(customer);
    order->quantity = quantity;
    return order;
}

static int take_order(int number) {
    struct order *order = parse_order("Example Trading Co.", number % 10);
    if (order->quantity == 0)
        return 0;
    free(order);
    return 1;
}

int main(void) {
    int accepted = 0;
    for (int number = 0; number < 1000; number++)
        accepted += take_order(number);
    printf("%d orders accepted\n", accepted);
    return 0;
}
