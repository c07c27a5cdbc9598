// A small shop that runs for four seconds. It loses the receipts of refunds, and keeps every
// session.
#include <chrono>
#include <cstring>
#include <dripline.h>
#include <iostream>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace shop {

struct Receipt {
    char *text;
    long cents;
};

struct Session {
    std::vector<char> basket;
    std::string customer;
};

std::map<int, Session> sessions;
std::vector<std::string> catalogue;

void load_catalogue() {
    std::vector<std::vector<char>> pages;
    for (int page = 0; page < 40; page++) {
        pages.emplace_back(200'000, 'p');
        catalogue.emplace_back(30'000, 'c');
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

Session &open_session(int id) {
    Session &session = sessions[id];
    session.basket.resize(2048);
    session.customer = "customer number " + std::to_string(id);
    return session;
}

Receipt *make_receipt(const std::string &line, long cents) {
    Receipt *receipt = new Receipt{nullptr, cents};
    receipt->text = strdup(line.c_str());
    return receipt;
}

void send(Receipt *receipt) {
    free(receipt->text);
    delete receipt;
}

void check_out(const Session &session) {
    std::string page(8000, ' ');
    send(make_receipt("thank you, " + session.customer, 1999));
}

void refund(const Session &session) {
    Receipt *receipt = make_receipt("refund for " + session.customer, -1999);
    if (receipt->cents > 0)
        send(receipt);
}

void serve(int request) {
    const Session &session = open_session(request);
    check_out(session);
    if (request % 8 == 0)
        refund(session);
}

} // namespace shop

int main() {
    shop::load_catalogue();
    dripline_snapshot("warm");
    for (int request = 0; request < 3200; request++) {
        shop::serve(request);
        if (request == 1600)
            dripline_snapshot("half-time");
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    std::cout << shop::sessions.size() << " customers served" << std::endl;
}
