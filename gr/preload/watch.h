// For `--compare`: sends a block's settings and samples to the process that runs its stock twin.
// python/clradio/_accelerate/compare/remote.py receives them.
#pragma once

#include <gnuradio/block.h>

#include <memory>
#include <vector>

namespace gr::clradio {

class watch
{
public:
    // `caller` is the program's code that has made the block.
    watch(gr::block& watched, const char* constructor, const std::vector<pmt::pmt_t>& arguments,
          const void* caller);
    watch(const watch&) = delete;
    ~watch();

    void before_start(gr::block& watched);
    void before_call(const char* method) const;
    void after_call(const char* method, const std::vector<pmt::pmt_t>& arguments) const;
    void before_message(const char* port, const pmt::pmt_t& message) const;

    // The block's id in each event.
    const pmt::pmt_t id;

private:
    // The settings that the twin has, of those whose setters are not virtual.
    unsigned d_delay;
    gr::block::tag_propagation_policy_t d_policy;
};

// A sink that sends on the samples of one port of a watched block.
basic_block_sptr make_tap(std::shared_ptr<watch> watcher, bool is_input, int port, int item_size);

} // namespace gr::clradio
