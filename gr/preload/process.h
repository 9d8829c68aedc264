// The library's place in its process: its settings, its channels to `clradio accelerate`, and the
// stock definitions that it hides. python/clradio/_accelerate/compiled/library.py is the other
// side.
#pragma once

#include <pmt/pmt.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace gr::clradio::process {

struct settings {
    std::string device;
    std::set<std::string> excepted;
    bool reports = false;
    bool compares = false;
};

// False in a forked child, and on a thread that is making a stock block.
bool is_replacing();
settings current_settings();

// While one exists, its thread gets stock blocks, and they are not counted.
class stock_only
{
public:
    stock_only();
    ~stock_only();

private:
    bool d_before;
};

// Loads the core. Returns why that has failed, or an empty string.
std::string load_core();
// Has all regions stopped at exit. The driver's own exit handlers must have been registered.
void halt_at_exit();

// Adds a line to the notes, from which the closing summary is made.
void note(const char* kind, uint64_t number, const std::string& name, const std::string& text = "");

// Sends an event to the process that compares, and returns its answer. With no such process any
// more, the answer is true.
bool ask(const char* kind, std::vector<pmt::pmt_t> values, std::string_view samples = {});

// The stock definition of a function that this library defines, by its symbol or its address.
void* stock_symbol(const std::string& name);
void* stock_symbol(void* own);

// The file name of the program or library that holds an address.
std::string file_of(const void* address);

} // namespace gr::clradio::process
