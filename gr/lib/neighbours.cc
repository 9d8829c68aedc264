#include "neighbours.h"

#include <gnuradio/block_registry.h>
#include <gnuradio/clradio/adapter.h>

#include <boost/core/demangle.hpp>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace gr::clradio {
namespace {

std::vector<block_sptr> subscribers(gr::block& sender)
{
    std::vector<block_sptr> all;
    const auto ports = sender.message_ports_out();
    for (size_t n = 0; n < pmt::length(ports); n++) {
        auto list = sender.message_subscribers(pmt::vector_ref(ports, n));
        for (; pmt::is_pair(list); list = pmt::cdr(list)) {
            try {
                const auto found = global_block_registry.block_lookup(pmt::caar(list));
                if (const auto each = cast_to_block_sptr(found); each && each->detail())
                    all.push_back(each);
            } catch (const std::exception&) {
                // A subscription can outlive its block.
            }
        }
    }
    return all;
}

// The blocks of these modules give the same stream however it is cut into calls. So do gqrx's
// displays, level controls and sound sinks, whose classes are in no namespace.
bool is_indifferent(gr::block& other)
{
    const auto type = boost::core::demangle(typeid(other).name());
    for (const std::string module : { "analog", "audio", "blocks", "channels", "digital", "fft",
                                      "filter", "iio", "qtgui", "soapy", "uhd" }) {
        if (type.rfind("gr::" + module + "::", 0) == 0)
            return subscribers(other).empty();
    }
    const std::set<std::string> in_gqrx{ "pa_sink",  "portaudio_sink", "rx_agc_cc", "rx_fft_c",
                                         "rx_fft_f", "rx_meter_c",     "rx_nb_cc" };
    return in_gqrx.count(type) && subscribers(other).empty();
}

// Adds the inputs to watch downstream of a ring (see watched_from). Returns whether there are any.
bool add_watched(gr::buffer* ring, double rate, std::map<gr::buffer*, bool>& seen,
                 std::vector<neighbour>& all)
{
    if (seen.count(ring))
        return seen[ring];
    const auto earlier = all.size();
    for (size_t n = 0; n < ring->nreaders(); n++) {
        const auto other = ring->reader(n)->link();
        if (is_ours(other))
            continue;
        const auto detail = other->detail();
        const auto before = all.size();
        for (int port = 0; port < detail->ninputs(); port++) {
            if (detail->input(port).get() == ring->reader(n))
                all.push_back({ other, detail, detail->input(port), rate });
        }
        bool matters = !is_indifferent(*other);
        for (int port = 0; port < detail->noutputs(); port++)
            matters |=
                add_watched(detail->output(port).get(), rate * other->relative_rate(), seen, all);
        if (!matters)
            all.resize(before);
    }
    return seen[ring] = all.size() > earlier;
}

// The most items that a ring's writer makes in a call, if `waiting` tells what each input holds.
template <class Waiting>
double call_size(gr::buffer* ring, Waiting waiting)
{
    const auto writer = ring->link();
    const auto detail = writer->detail();
    double items = ring->bufsize() / 2;
    if (writer->is_set_max_noutput_items())
        items = std::min<double>(items, writer->max_noutput_items());
    for (int port = 0; port < detail->ninputs(); port++) {
        const auto taken = waiting(detail->input(port)->buffer().get());
        items = std::min(items, taken * writer->relative_rate());
    }
    return std::max<double>(items, writer->output_multiple());
}

double portion_of(gr::buffer* ring, std::map<gr::buffer*, double>& known)
{
    if (!known.count(ring))
        known[ring] = call_size(ring, [&](gr::buffer* input) { return portion_of(input, known); });
    return known[ring];
}

} // namespace

bool is_ours(const block_sptr& other) { return dynamic_cast<adapter*>(other.get()) != nullptr; }

std::vector<neighbour> watched_from(gr::buffer* ring)
{
    std::map<gr::buffer*, bool> seen;
    std::vector<neighbour> all;
    add_watched(ring, 1, seen, all);
    // When a head block ends, the ring's other readers get only what the ring then holds. So
    // portions must not hold any items back.
    const auto is_head = [](const neighbour& each) { return each.block->name() == "head"; };
    if (ring->nreaders() > 1 && std::any_of(all.begin(), all.end(), is_head))
        all.clear();
    return all;
}

std::vector<neighbour> reached_from(gr::buffer* ring)
{
    std::vector<neighbour> all;
    std::set<block_sptr> seen;
    const auto add = [&](const block_sptr& other) {
        if (!is_ours(other) && seen.insert(other).second)
            all.push_back({ other, other->detail(), nullptr, 1 });
    };
    const auto add_readers = [&](gr::buffer* each) {
        for (size_t n = 0; n < each->nreaders(); n++)
            add(each->reader(n)->link());
    };
    bool has_messages = false;
    add_readers(ring);
    for (size_t n = 0; n < all.size(); n++) {
        const auto each = all[n];
        for (int port = 0; port < each.detail->noutputs(); port++)
            add_readers(each.detail->output(port).get());
        for (const auto& other : subscribers(*each.block)) {
            has_messages = true;
            add(other);
        }
    }
    return has_messages ? all : std::vector<neighbour>();
}

size_t stock_portion(gr::buffer* ring, const std::vector<neighbour>& watched)
{
    double freed = 0;
    for (const auto& each : watched) {
        if (each.reader->buffer().get() == ring && each.block->relative_rate() > 0)
            freed = std::max(freed, each.block->output_multiple() / each.block->relative_rate());
    }
    const auto when_backed_up = call_size(ring, [](gr::buffer* input) { return input->bufsize(); });
    std::map<gr::buffer*, double> known;
    return std::lround(std::max(portion_of(ring, known), std::min(freed, when_backed_up)));
}

} // namespace gr::clradio
