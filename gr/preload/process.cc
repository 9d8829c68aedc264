#include "process.h"

#include "table.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <mutex>
#include <optional>
#include <sstream>
#include <utility>

namespace gr::clradio::process {
namespace {

// A file that the process has inherited. A program may close it, and reuse its number.
class channel
{
public:
    void open(const std::optional<std::string>& number)
    {
        d_number = number ? std::atoi(number->c_str()) : -1;
        if (fcntl(d_number, F_SETFD, FD_CLOEXEC) != 0 || fstat(d_number, &d_identity) != 0)
            d_number = -1;
    }

    // Its descriptor, or -1.
    int get() const
    {
        struct stat now;
        const bool is_same = fstat(d_number, &now) == 0 && now.st_dev == d_identity.st_dev &&
                             now.st_ino == d_identity.st_ino;
        return is_same ? d_number : -1;
    }

    void close()
    {
        ::close(get());
        d_number = -1;
    }

private:
    int d_number = -1;
    struct stat d_identity;
};

// Removes one of the library's variables from the environment, so that no child process gets it.
std::optional<std::string> take(const std::string& setting)
{
    const auto name = "CLRADIO_PRELOAD_" + setting;
    const auto value = std::getenv(name.c_str());
    auto taken = value ? std::optional<std::string>(value) : std::nullopt;
    unsetenv(name.c_str());
    return taken;
}

struct state {
    void configure()
    {
        const auto device = take("DEVICE");
        if (!device)
            return;
        const std::lock_guard guard(mutex);
        chosen = { *device, {}, take("REPORT").has_value(), take("COMPARE").has_value() };
        std::istringstream names(take("EXCEPT").value_or(""));
        for (std::string name; names >> name;)
            chosen.excepted.insert(name);
        core_path = take("CORE").value_or("");
        python_path = take("PYTHON").value_or("");
        notes.open(take("NOTES"));
        socket.open(take("SOCKET"));
        // It is the whole entry that the environment had, or empty.
        if (const auto former = take("FORMER")) {
            if (former->empty())
                unsetenv("LD_PRELOAD");
            else
                setenv("LD_PRELOAD", former->c_str() + former->find('=') + 1, true);
        }
        is_on = true;
    }

    std::atomic<bool> is_on = false;
    std::mutex mutex, asking;
    settings chosen;
    std::string core_path, python_path;
    channel notes, socket;
    const abi::table* core = nullptr;
};

// It is made on first use and never destroyed, since static objects of the program may hold blocks.
state& own()
{
    static state* const made = [] {
        const auto fresh = new state;
        fresh->configure();
        return fresh;
    }();
    return *made;
}

thread_local bool wants_stock = false;

// GNU Radio's logger would write to standard output, which may carry samples.
void print_log(uint32_t, const char* text) { std::fprintf(stderr, "clradio: %s\n", text); }

std::string open_core()
{
    // The core lies in Python's native module, which needs the symbols of Python's library. No
    // interpreter is started.
    const auto& python = own().python_path;
    if (!python.empty() && !dlopen(python.c_str(), RTLD_LAZY | RTLD_GLOBAL))
        return dlerror();
    const auto module = dlopen(own().core_path.c_str(), RTLD_LAZY);
    const auto entry = module ? dlsym(module, "clradio_core") : nullptr;
    if (!entry)
        return dlerror();
    const auto table = reinterpret_cast<const abi::table* (*)()>(entry)();
    if (table->version != abi::version)
        return "the library was built for another version of clradio";
    table->set_logger(print_log);
    own().core = table;
    return "";
}

bool send_all(int socket, std::string_view bytes)
{
    while (!bytes.empty()) {
        const auto sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    return true;
}

// Empty once the other process has ended.
std::optional<char> receive(int socket)
{
    char byte;
    const bool has_come = TEMP_FAILURE_RETRY(recv(socket, &byte, 1, 0)) == 1;
    return has_come ? std::optional(byte) : std::nullopt;
}

__attribute__((constructor)) void begin()
{
    note("loaded", 0, "");
    pthread_atfork(nullptr, nullptr, [] {
        own().is_on = false;
        own().notes.close();
        own().socket.close();
    });
}

// Waits for the summary, so that it comes before the shell's next prompt.
__attribute__((destructor)) void end()
{
    if (own().is_on) {
        const std::lock_guard guard(own().asking);
        std::fflush(stdout);
        if (shutdown(own().socket.get(), SHUT_WR) == 0)
            receive(own().socket.get());
    }
}

} // namespace

bool is_replacing() { return !wants_stock && own().is_on; }

settings current_settings()
{
    const std::lock_guard guard(own().mutex);
    return own().chosen;
}

stock_only::stock_only() : d_before(std::exchange(wants_stock, true)) {}

stock_only::~stock_only() { wants_stock = d_before; }

std::string load_core()
{
    static const auto problem = new std::string(open_core());
    return *problem;
}

void halt_at_exit()
{
    [[maybe_unused]] static const auto once = std::atexit([] {
        if (own().is_on)
            own().core->halt();
    });
}

void note(const char* kind, uint64_t number, const std::string& name, const std::string& text)
{
    std::string line;
    for (const auto& field : { std::string(kind), std::to_string(number), name, text })
        line.append(field.c_str()).push_back('\0');
    // A full disk costs only the summary.
    [[maybe_unused]] const auto written = write(own().notes.get(), line.data(), line.size());
}

bool ask(const char* kind, std::vector<pmt::pmt_t> values, std::string_view samples)
{
    if (!own().is_on)
        return true;
    auto list = pmt::PMT_NIL;
    for (; !values.empty(); values.pop_back())
        list = pmt::cons(values.back(), list);
    const auto event = pmt::serialize_str(pmt::cons(pmt::intern(kind), list));
    const uint64_t sizes[] = { event.size(), samples.size() };
    const auto head = std::string(reinterpret_cast<const char*>(sizes), sizeof sizes) + event;
    const std::lock_guard guard(own().asking);
    const int socket = own().socket.get();
    return !send_all(socket, head) || !send_all(socket, samples) || receive(socket).value_or(1);
}

void* stock_symbol(const std::string& name)
{
    if (const auto found = dlsym(RTLD_NEXT, name.c_str()))
        return found;
    throw std::runtime_error("clradio: this GNU Radio does not define " + name);
}

void* stock_symbol(void* function)
{
    Dl_info place;
    return stock_symbol(dladdr(function, &place) && place.dli_sname ? place.dli_sname : "");
}

std::string file_of(const void* address)
{
    Dl_info place;
    const std::string path = dladdr(address, &place) && place.dli_fname ? place.dli_fname : "";
    return path.substr(path.rfind('/') + 1);
}

} // namespace gr::clradio::process

namespace gr::clradio {

const abi::table& abi::core() { return *process::own().core; }

// Under Python, the settings come after the library has been loaded.
extern "C" void clradio_configure() { process::own().configure(); }

// Sets whether this thread gets stock blocks, and returns the earlier setting.
extern "C" bool clradio_want_stock(bool wanted)
{
    return std::exchange(process::wants_stock, wanted);
}

extern "C" void clradio_note_live_source() { process::ask("live", {}); }

// For a program that also links libgnuradio-clradio.
extern "C" const abi::table* clradio_preloaded_core()
{
    return process::own().is_on && process::load_core().empty() ? &abi::core() : nullptr;
}

} // namespace gr::clradio
