#include "rings.h"
#include "values.h"

#include <gnuradio/clradio/adapter.h>

#include <algorithm>
#include <utility>

namespace gr::clradio {
namespace {

using abi::core;

constexpr size_t most_unheard = 8192;

io_signature::sptr signature(const abi::ports& ports)
{
    std::vector<int> sizes(ports.sizes, ports.sizes + ports.count);
    sizes.resize(std::max<size_t>(sizes.size(), 1));
    return io_signature::makev(ports.fewest, ports.most, sizes);
}

abi::member* make_member(const std::string& constructor, const std::vector<pmt::pmt_t>& arguments,
                         const std::string& device)
{
    abi::member* made = nullptr;
    answer reply;
    reply.check(
        core().make(constructor.c_str(), lent(arguments).get(), device.c_str(), &made, reply));
    return made;
}

std::string block_name(std::string constructor)
{
    std::replace(constructor.begin(), constructor.end(), '.', '_');
    return "clradio_" + constructor;
}

// Reaches what gr::block keeps for its derived classes.
struct protected_parts : gr::block {
    static constexpr auto queues = &protected_parts::msg_queue;
    static constexpr auto has_handler = &protected_parts::has_msg_handler;
    static constexpr auto dispatch = &protected_parts::dispatch_msg;
};

} // namespace

adapter::core_block::core_block(std::string own_name, member made)
    : name(std::move(own_name)), core(std::move(made))
{
    const auto own = abi::core().describe(core.get());
    inputs = signature(own.inputs);
    outputs = signature(own.outputs);
    interpolation = own.interpolation;
    decimation = own.decimation;
}

adapter::core_block::core_block(const std::string& constructor,
                                const std::vector<pmt::pmt_t>& arguments, const std::string& device)
    : core_block(block_name(constructor),
                 member(make_member(constructor, arguments, device), abi::core().release))
{
}

adapter::adapter(gr::block& owner, member made)
    : d_owner(owner), d_rings(std::make_unique<rings>(owner)), d_core(std::move(made))
{
    const auto own = core().describe(d_core.get());
    owner.set_relative_rate(own.interpolation, own.decimation);
    if (own.usual_rate != double(own.interpolation) / own.decimation)
        owner.set_relative_rate(own.usual_rate);
    if (own.tag_policy >= 0)
        owner.set_tag_propagation_policy(gr::block::tag_propagation_policy_t(own.tag_policy));
    for (auto name = own.inputs.messages; *name; name++) {
        const auto port = *name;
        owner.message_port_register_in(pmt::intern(port));
        owner.set_msg_handler(pmt::intern(port), [this, port](const pmt::pmt_t& message) {
            handle_message(port, message);
        });
    }
    for (auto name = own.outputs.messages; *name; name++)
        owner.message_port_register_out(pmt::intern(*name));
}

adapter::~adapter() = default;

uint64_t adapter::number() const { return core().describe(d_core.get()).number; }

std::string adapter::device() const { return core().describe(d_core.get()).device; }

uint64_t adapter::interpolation() const { return core().describe(d_core.get()).interpolation; }

uint64_t adapter::decimation() const { return core().describe(d_core.get()).decimation; }

std::string adapter::failure() const
{
    answer reply;
    core().failure(d_core.get(), reply);
    return reply.texts.at(0);
}

void adapter::set_from_tags(const std::string& name, const std::string& key)
{
    answer reply;
    reply.check(core().set_from_tags(d_core.get(), name.c_str(), (key.empty() ? name : key).c_str(),
                                     reply));
}

pmt::pmt_t adapter::call(const char* method, const std::vector<pmt::pmt_t>& arguments) const
{
    answer reply;
    reply.check(core().call(d_core.get(), method, lent(arguments).get(), reply));
    return reply.texts.empty() ? reply.value : pmt::intern(reply.texts[0]);
}

void adapter::handle_message(const char* port, const pmt::pmt_t& message)
{
    core().handle_message(d_core.get(), port, lent(message).get());
}

void adapter::start_core() { d_rings->start(d_core.get()); }

void adapter::stop_core()
{
    core().stop(d_core.get());
    keep_tags_from_scheduler(false);
}

void adapter::forecast_core(gr_vector_int& required) const
{
    for (size_t port = 0; port < required.size(); port++)
        required[port] = core().needs(d_core.get(), port);
}

// A member of a region stays in this call until the region ends. Other threads advance its rings
// meanwhile, and the scheduler could mistake an empty input or a full output for the block's end.
int adapter::serve_core()
{
    keep_tags_from_scheduler(false);
    const bool stays = !d_rings->is_standalone();
    if (stays)
        d_rings->claim(false);
    auto next = core().serve(d_core.get());
    while (stays && next.what != abi::listen::ended) {
        d_rings->wait(next);
        follow_messages();
        next = core().serve(d_core.get());
    }
    if (stays)
        d_rings->claim(true);
    keep_tags_from_scheduler(true);
    return next.what == abi::listen::ended ? gr::block::WORK_DONE : gr::block::WORK_CALLED_PRODUCE;
}

void adapter::follow_messages()
{
    for (const auto& [port, _] : d_owner.*protected_parts::queues) {
        const bool is_heard = (d_owner.*protected_parts::has_handler)(port);
        while (const auto message = is_heard ? d_owner.delete_head_nowait(port) : nullptr)
            (d_owner.*protected_parts::dispatch)(port, message);
        // As the scheduler does for a port with no handler.
        while (d_owner.nmsgs(port) > most_unheard)
            d_owner.delete_head_nowait(port);
    }
}

// The core propagates tags itself, so the scheduler must not do so again after each call.
void adapter::keep_tags_from_scheduler(bool keep)
{
    if (keep) {
        d_policy = d_owner.tag_propagation_policy();
        d_owner.set_tag_propagation_policy(gr::block::TPP_DONT);
    } else if (d_policy != gr::block::TPP_DONT) {
        d_owner.set_tag_propagation_policy(std::exchange(d_policy, gr::block::TPP_DONT));
    }
}

} // namespace gr::clradio
