// Something for the compiler to chew on: many instances of the standard library's templates.
#include <algorithm>
#include <functional>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

template <class Key>
std::string summarise(const std::vector<Key> &keys, const std::string &filter) {
    std::map<Key, std::vector<std::string>> ordered;
    std::unordered_map<Key, std::function<bool(const std::string &)>> tests;
    std::regex pattern(filter);
    std::ostringstream out;
    for (const Key &key : keys) {
        out << key;
        tests[key] = [&](const std::string &text) { return std::regex_search(text, pattern); };
        if (tests[key](out.str()))
            ordered[key].push_back(out.str());
        std::sort(ordered[key].begin(), ordered[key].end());
    }
    return out.str();
}

template std::string summarise(const std::vector<int> &, const std::string &);
template std::string summarise(const std::vector<std::string> &, const std::string &);
