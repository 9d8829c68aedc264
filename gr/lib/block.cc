#include "values.h"

#include <gnuradio/clradio/block.h>
#include <gnuradio/flowgraph.h>

namespace gr::clradio {

block::block(const std::string& constructor, const std::vector<pmt::pmt_t>& arguments,
             const std::string& device)
    : block(core_block(constructor, arguments, device))
{
}

block::block(core_block made)
    : gr::block(made.name, made.inputs, made.outputs), adapter(*this, std::move(made.core))
{
}

bool block::start()
{
    start_core();
    return true;
}

bool block::stop()
{
    stop_core();
    return true;
}

void block::forecast(int, gr_vector_int& required) { forecast_core(required); }

int block::general_work(int, gr_vector_int&, gr_vector_const_void_star&, gr_vector_void_star&)
{
    return serve_core();
}

std::vector<uint64_t> block::numbers_in(const gr::top_block_sptr& top)
{
    // flat_flowgraph derives from flowgraph, but GNU Radio doesn't install its header.
    const auto flat = std::reinterpret_pointer_cast<gr::flowgraph>(top->flatten());
    std::vector<uint64_t> numbers;
    for (const auto& each : flat->calc_used_blocks()) {
        if (const auto ours = dynamic_cast<const adapter*>(each.get()))
            numbers.push_back(ours->number());
    }
    return numbers;
}

std::string report(const gr::top_block_sptr& top)
{
    const auto numbers = block::numbers_in(top);
    answer reply;
    abi::core().report({ numbers.data(), numbers.size() }, reply);
    return reply.texts.at(0);
}

std::vector<std::string> failures(const gr::top_block_sptr& top)
{
    const auto numbers = block::numbers_in(top);
    answer reply;
    abi::core().failures({ numbers.data(), numbers.size() }, reply);
    return reply.texts;
}

} // namespace gr::clradio
