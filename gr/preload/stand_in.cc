#include "stand_in.h"

#include "values.h"

#include <cstdio>

namespace gr::clradio {
namespace {

// Notes the regions each time that the last running block stops, for `--report`.
void count_running(uint64_t number, bool is_running)
{
    static std::mutex mutex;
    static const auto running = new std::set<uint64_t>, have_run = new std::set<uint64_t>;
    if (!process::is_replacing() || !process::current_settings().reports)
        return;
    const std::lock_guard guard(mutex);
    if (is_running) {
        running->insert(number);
        have_run->insert(number);
    } else if (running->erase(number) && running->empty()) {
        const std::vector numbers(have_run->begin(), have_run->end());
        answer reply;
        abi::core().report({ numbers.data(), numbers.size() }, reply);
        // A flowgraph's oldest block identifies it, so that a later run replaces this report.
        process::note("regions", numbers.front(), "", reply.texts.at(0));
        have_run->clear();
    }
}

basic_block_sptr stay_stock(const request& wanted, const std::string& why)
{
    const process::stock_only also_its_parts;
    const auto made = wanted.make_stock();
    process::note("stayed", made->unique_id(), wanted.constructor, why);
    return made;
}

} // namespace

arguments& arguments::supply(size_t place, const pmt::pmt_t& value)
{
    for_core.resize(std::max(for_core.size(), place + 1));
    for_core[place] = value;
    return *this;
}

basic_block_sptr stand_in::choose(const request& wanted, factory make_ours)
{
    // A program's own library may define a class under a stock name.
    if (!process::is_replacing() || process::file_of(wanted.stock).rfind("libgnuradio-", 0) != 0)
        return wanted.make_stock();
    const auto settings = process::current_settings();
    if (settings.excepted.count(wanted.constructor))
        return stay_stock(wanted, "it was excepted");
    if (!wanted.values.refusal.empty())
        return stay_stock(wanted, wanted.values.refusal);
    if (const auto problem = process::load_core(); !problem.empty())
        return stay_stock(wanted, "clradio's core did not load: " + problem);
    stand_in* ours = nullptr;
    try {
        core_block made(wanted.constructor, wanted.values.for_core, settings.device);
        ours = make_ours(made, wanted);
    } catch (const std::exception& refusal) {
        return stay_stock(wanted, refusal.what());
    }
    const basic_block_sptr result(&ours->d_block);
    process::halt_at_exit();
    process::note("moved", result->unique_id(), wanted.constructor);
    if (settings.compares)
        ours->d_watch = std::make_shared<watch>(ours->d_block, wanted.constructor,
                                                wanted.values.given, wanted.caller);
    return result;
}

stand_in::stand_in(gr::block& owner, core_block& made, const request& wanted)
    : adapter(owner, std::move(made.core)), d_block(owner), d_make_stock(wanted.make_stock)
{
}

pmt::pmt_t stand_in::attempt(const char* method, const arguments& values) const
{
    try {
        if (!values.refusal.empty())
            throw std::invalid_argument(values.refusal);
        if (d_watch)
            d_watch->before_call(method);
        const auto result = call(method, values.for_core);
        if (d_watch)
            d_watch->after_call(method, values.given);
        return result;
    } catch (const std::invalid_argument& refusal) {
        std::fprintf(stderr, "clradio: %s ignores a call of %s: %s\n", d_block.alias().c_str(),
                     method, refusal.what());
        return nullptr;
    }
}

basic_block_sptr stand_in::stock_twin() const
{
    const process::stock_only also_its_parts;
    return d_make_stock();
}

void stand_in::handle_message(const char* port, const pmt::pmt_t& message)
{
    if (d_watch)
        d_watch->before_message(port, message);
    adapter::handle_message(port, message);
}

void stand_in::start_run()
{
    if (d_watch)
        d_watch->before_start(d_block);
    count_running(number(), true);
    start_core();
}

void stand_in::stop_run()
{
    stop_core();
    count_running(number(), false);
}

} // namespace gr::clradio
