// The base class of the blocks in gr::clradio.
#pragma once

#include <gnuradio/clradio/adapter.h>
#include <gnuradio/top_block.h>

namespace gr::clradio {

//! Describe the regions of a flowgraph that has been started, and what limits each.
CLRADIO_API std::string report(const gr::top_block_sptr& top);

//! The errors with which clradio's blocks ended a flowgraph's latest run.
CLRADIO_API std::vector<std::string> failures(const gr::top_block_sptr& top);

//! A wrong argument throws std::invalid_argument, and a missing device std::runtime_error.
class CLRADIO_API block : public gr::block, public adapter
{
public:
    //! For the classes of clradio.h, whose make() is the way to get a block.
    block(const std::string& constructor, const std::vector<pmt::pmt_t>& arguments,
          const std::string& device);

    bool start() override;
    bool stop() override;
    void forecast(int noutput_items, gr_vector_int& ninput_items_required) override;
    int general_work(int noutput_items, gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

protected:
    explicit block(core_block made);
    // The numbers by which the Rust core knows a flowgraph's clradio blocks.
    static std::vector<uint64_t> numbers_in(const gr::top_block_sptr& top);

    friend std::string report(const gr::top_block_sptr& top);
    friend std::vector<std::string> failures(const gr::top_block_sptr& top);
};

} // namespace gr::clradio
