#include "watch.h"

#include "neighbours.h"
#include "process.h"

#include <boost/core/demangle.hpp>
#include <boost/thread/thread.hpp>

#include <dlfcn.h>

#include <thread>

namespace gr::clradio {
namespace {

using process::ask;

// Milliseconds in which the writer of a stream that has ended is done too.
constexpr int longest_ending = 2000;

pmt::pmt_t vector_of(const std::vector<pmt::pmt_t>& values)
{
    const auto vector = pmt::make_vector(values.size(), pmt::PMT_NIL);
    for (size_t n = 0; n < values.size(); n++)
        pmt::vector_set(vector, n, values[n]);
    return vector;
}

// Some PMTs can't leave the process. The twin gets a placeholder.
pmt::pmt_t portable(const pmt::pmt_t& value)
{
    try {
        if (value && !pmt::serialize_str(value).empty())
            return value;
    } catch (const std::exception&) {
    }
    return pmt::intern("unknown");
}

// The calling function if its name is known, and otherwise its file.
std::string origin_of(const void* caller)
{
    Dl_info place;
    if (!dladdr(caller, &place) || !place.dli_sname)
        return process::file_of(caller);
    const auto function = boost::core::demangle(place.dli_sname);
    return function.substr(0, function.find('('));
}

// Whether a block has ended of its own accord, as `head` does, and not with its input.
bool has_stopped_by_itself(const block_sptr& reader)
{
    const auto detail = reader->detail();
    if (!detail->done() || is_ours(reader))
        return false;
    for (int port = 0; port < detail->ninputs() && reader->name() != "head"; port++) {
        const auto input = detail->input(port);
        const double left = input->buffer()->nitems_written() - input->nitems_read();
        if (left * reader->relative_rate() <= reader->history() + reader->output_multiple())
            return false;
    }
    return true;
}

bool has_early_end(gr::buffer* ring, std::set<block_sptr>& seen)
{
    for (size_t n = 0; n < ring->nreaders(); n++) {
        const auto reader = ring->reader(n)->link();
        if (!seen.insert(reader).second)
            continue;
        if (has_stopped_by_itself(reader))
            return true;
        for (int port = 0; port < reader->detail()->noutputs(); port++) {
            if (has_early_end(reader->detail()->output(port).get(), seen))
                return true;
        }
    }
    return false;
}

class tap : public gr::block
{
public:
    tap(std::shared_ptr<watch> watcher, bool is_input, int port, int size)
        : gr::block("clradio_compare_tap", io_signature::make(1, 1, size),
                    io_signature::make(0, 0, 0)),
          d_watch(std::move(watcher)), d_size(size),
          d_port(pmt::cons(pmt::from_bool(is_input), pmt::from_long(port)))
    {
    }

    bool start() override
    {
        const bool is_midway = detail()->input(0)->buffer()->nitems_written() > 0;
        ask("begin", { d_watch->id, d_port, pmt::from_long(d_size), pmt::from_bool(is_midway) });
        return true;
    }

    bool stop() override
    {
        // The block is not done if the flowgraph was stopped or locked.
        const bool is_done = detail()->done();
        ask("end", { d_watch->id, d_port, pmt::from_bool(is_done),
                     pmt::from_bool(is_done && was_cut_short()) });
        return true;
    }

    int general_work(int, gr_vector_int& counts, gr_vector_const_void_star& inputs,
                     gr_vector_void_star&) override
    {
        if (!ask("has_room", { d_watch->id, d_port })) {
            boost::this_thread::sleep(boost::posix_time::milliseconds(5));
            return 0;
        }
        std::vector<tag_t> found;
        get_tags_in_window(found, 0, 0, counts[0]);
        std::vector<pmt::pmt_t> tags;
        for (const auto& each : found)
            tags.push_back(pmt::make_tuple(pmt::from_long(each.offset - nitems_read(0)),
                                           portable(each.key), portable(each.value)));
        ask("put", { d_watch->id, d_port, vector_of(tags) },
            { static_cast<const char*>(inputs[0]), counts[0] * d_size });
        consume(0, counts[0]);
        return counts[0];
    }

private:
    // Whether a reader such as `head` has ended the stream, so that timing decides the counts.
    bool was_cut_short()
    {
        const auto ring = detail()->input(0)->buffer();
        for (int waited = 0; !ring->link()->detail()->done(); waited++) {
            if (waited == longest_ending)
                return true;
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        std::set<block_sptr> seen;
        return ring->nitems_written() != nitems_read(0) || has_early_end(ring.get(), seen);
    }

    const std::shared_ptr<watch> d_watch;
    const size_t d_size;
    const pmt::pmt_t d_port;
};

} // namespace

watch::watch(gr::block& watched, const char* constructor, const std::vector<pmt::pmt_t>& arguments,
             const void* caller)
    : id(pmt::from_long(watched.unique_id())), d_delay(watched.sample_delay(0)),
      d_policy(watched.tag_propagation_policy())
{
    ask("made", { id, pmt::intern(constructor), vector_of(arguments), pmt::intern(watched.alias()),
                  pmt::intern(origin_of(caller)) });
}

watch::~watch() { ask("destroyed", { id }); }

void watch::before_start(gr::block& watched)
{
    const auto delay = std::exchange(d_delay, watched.sample_delay(0));
    const auto policy = std::exchange(d_policy, watched.tag_propagation_policy());
    if (delay != d_delay)
        after_call("declare_sample_delay", { pmt::from_long(d_delay) });
    if (policy != d_policy)
        after_call("set_tag_propagation_policy", { pmt::from_long(d_policy) });
}

void watch::before_call(const char* method) const { ask("calling", { id, pmt::intern(method) }); }

void watch::after_call(const char* method, const std::vector<pmt::pmt_t>& arguments) const
{
    ask("called", { id, pmt::intern(method), vector_of(arguments) });
}

void watch::before_message(const char* port, const pmt::pmt_t& message) const
{
    ask("message", { id, pmt::intern(port), portable(message) });
}

basic_block_sptr make_tap(std::shared_ptr<watch> watcher, bool is_input, int port, int item_size)
{
    return gnuradio::make_block_sptr<tap>(std::move(watcher), is_input, port, item_size);
}

} // namespace gr::clradio
