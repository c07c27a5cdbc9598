// The scope guard, left normally and by an exception. It is C++98, as the header must allow.
#include <dripline.h>

static char *volatile kept[3];

static void parse() {
    dripline::Op op("parse");
    kept[0] = new char[2002];
    throw 1;
}

int main() {
    {
        dripline::Op op("request");
        try {
            parse();
        } catch (int) {
            kept[1] = new char[2001];
        }
    }
    kept[2] = new char[2003];
    return 0;
}
