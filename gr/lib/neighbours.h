// Finds the downstream blocks that affect how a clradio output must deliver its items.
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>

#include <vector>

namespace gr::clradio {

bool is_ours(const block_sptr& other);

// A non-clradio block that an output's items or messages reach. It keeps what it points to alive.
struct neighbour {
    block_sptr block;
    block_detail_sptr detail;
    // The input on which the items arrive, if any, and its rate relative to the output's.
    buffer_reader_sptr reader;
    double rate;
};

// The inputs on the paths from a ring to blocks whose result may depend on the size of their calls,
// in upstream-first order. Such blocks send messages, or are not part of GNU Radio.
std::vector<neighbour> watched_from(gr::buffer* ring);

// All blocks that a ring's items, or messages made from them, reach. Empty if there are no
// messages.
std::vector<neighbour> reached_from(gr::buffer* ring);

// The most items that stock blocks would write to a ring at once: each makes at most half of its
// own ring in a call. A watched reader that takes more for one output frees that much at once, and
// a stock writer then refills it from the input that has gathered.
size_t stock_portion(gr::buffer* ring, const std::vector<neighbour>& watched);

} // namespace gr::clradio
