// What the rest of a flowgraph means for one of our outputs.
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/block_detail.h>

#include <vector>

namespace gr::clradio {

bool is_ours(const block_sptr& other);

// Another block that an output's items or messages reach. It keeps what it points to alive.
struct neighbour {
    block_sptr block;
    block_detail_sptr detail;
    // The input by which the items come, if any, and its items for each of the output's.
    buffer_reader_sptr reader;
    double rate;
};

// The inputs on the way from a ring to blocks whose result may depend on the size of their calls,
// each after the one that feeds it. Those blocks send messages, or are not GNU Radio's own.
std::vector<neighbour> watched_from(gr::buffer* ring);

// All blocks that a ring's items or the messages made of them reach. With no messages, none.
std::vector<neighbour> reached_from(gr::buffer* ring);

// The most items that stock blocks would write to a ring at once: each makes at most half of its
// own ring in a call.
size_t stock_portion(gr::buffer* ring);

} // namespace gr::clradio
