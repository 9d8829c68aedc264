// What every one of clradio's blocks has, whichever of GNU Radio's classes it derives from.
#pragma once

#include <gnuradio/attributes.h>
#include <gnuradio/block.h>

#include <memory>
#include <string>
#include <vector>

#ifdef CLRADIO_LIBRARY
#define CLRADIO_API __GR_ATTR_EXPORT
#else
#define CLRADIO_API
#endif

namespace gr::clradio {

namespace abi {
struct member;
}
class rings;

//! Runs a block of the Rust core under GNU Radio's scheduler. It is a base class beside gr::block.
class CLRADIO_API adapter
{
public:
    using member = std::unique_ptr<abi::member, void (*)(abi::member*)>;

    //! A block of the core, with what the constructor of its gr::block needs.
    struct core_block {
        core_block(std::string name, member core);
        core_block(const std::string& constructor, const std::vector<pmt::pmt_t>& arguments,
                   const std::string& device);

        std::string name;
        member core;
        io_signature::sptr inputs, outputs;
        unsigned interpolation, decimation;
    };

    virtual ~adapter();

    //! The name of the device on which the block runs.
    std::string device() const;
    //! The error that ended the block's latest run, or an empty string.
    std::string failure() const;
    //! Call set_<name> with the value of each tag `key` on input 0, at exactly the tagged item. The
    //! key defaults to the name.
    void set_from_tags(const std::string& name, const std::string& key = "");
    uint64_t interpolation() const;
    uint64_t decimation() const;
    //! The number by which the Rust core knows the block.
    uint64_t number() const;

protected:
    adapter(gr::block& owner, member core);
    pmt::pmt_t call(const char* method, const std::vector<pmt::pmt_t>& arguments) const;
    virtual void handle_message(const char* port, const pmt::pmt_t& message);

    // For the owner's start, stop, forecast and general_work.
    void start_core();
    void stop_core();
    void forecast_core(gr_vector_int& required) const;
    int serve_core();

private:
    void follow_messages();
    void keep_tags_from_scheduler(bool keep);

    gr::block& d_owner;
    // d_core is declared last so that it is destroyed first: it may still use the rings.
    std::unique_ptr<rings> d_rings;
    member d_core;
    // The user's tag policy, saved while the scheduler sees TPP_DONT.
    gr::block::tag_propagation_policy_t d_policy = gr::block::TPP_DONT;
};

} // namespace gr::clradio
