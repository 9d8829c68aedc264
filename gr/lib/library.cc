// The parts of the C++ library that Python's module lacks: the linked Rust core, and a logger.

#include "table.h"

#include <gnuradio/logger.h>

#include <dlfcn.h>

extern "C" const gr::clradio::abi::table* clradio_core();

namespace gr::clradio {

static void write_log(uint32_t level, const char* text)
{
    static const auto logger = new gr::logger("clradio");
    if (level == 1)
        logger->error("{}", text);
    else if (level == 2)
        logger->warn("{}", text);
    else
        logger->info("{}", text);
}

const abi::table& abi::core()
{
    static const table* const linked = [] {
        // Under `clradio accelerate` the process has a core already.
        const auto preloaded = dlsym(RTLD_DEFAULT, "clradio_preloaded_core");
        const auto shared = preloaded ? reinterpret_cast<const table* (*)()>(preloaded)() : nullptr;
        if (shared && shared->version == version)
            return shared;
        clradio_core()->set_logger(write_log);
        return clradio_core();
    }();
    return *linked;
}

} // namespace gr::clradio
