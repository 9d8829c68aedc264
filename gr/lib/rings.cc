#include "rings.h"

#include "values.h"

#include <boost/thread/thread.hpp>

#include <set>
#include <utility>

namespace gr::clradio {
namespace {

using lock = gr::thread::scoped_lock;

// GNU Radio's own calls move a counter by at most one ring's length, and take a lock each time.
struct writer : gr::buffer {
    static constexpr auto counter = &writer::d_abs_write_offset;
};
struct reader : gr::buffer_reader {
    static constexpr auto counter = &reader::d_abs_read_offset;
};

// An id shared by all rings that are connected through blocks other than clradio's.
uintptr_t group_of(gr::buffer* start)
{
    std::set<gr::buffer*> found{ start };
    std::set<block_sptr> seen;
    std::vector<gr::buffer*> unvisited{ start };
    const auto add = [&](const buffer_sptr& ring) {
        if (found.insert(ring.get()).second)
            unvisited.push_back(ring.get());
    };
    const auto cross = [&](const block_sptr& other) {
        if (is_ours(other) || !seen.insert(other).second)
            return;
        const auto detail = other->detail();
        for (int port = 0; port < detail->ninputs(); port++)
            add(detail->input(port)->buffer());
        for (int port = 0; port < detail->noutputs(); port++)
            add(detail->output(port));
    };
    while (!unvisited.empty()) {
        const auto ring = unvisited.back();
        unvisited.pop_back();
        cross(ring->link());
        for (size_t n = 0; n < ring->nreaders(); n++)
            cross(ring->reader(n)->link());
    }
    return reinterpret_cast<uintptr_t>(*found.begin());
}

void tell(block_detail* other, bool tpb_detail::*changed,
          gr::thread::condition_variable tpb_detail::*condition)
{
    {
        const lock guard(other->d_tpb.mutex);
        other->d_tpb.*changed = true;
    }
    (other->d_tpb.*condition).notify_one();
}

} // namespace

struct host_calls {
    static rings& of(void* block) { return *static_cast<rings*>(block); }

    static abi::window readable(void* block, size_t port) noexcept
    {
        const auto& [reader, buffer, _] = of(block).d_inputs[port];
        const lock guard(*buffer->mutex());
        return { const_cast<void*>(reader->read_pointer()),
                 reader->items_available() * buffer->get_sizeof_item(), buffer->done() };
    }

    static abi::window writable(void* block, size_t port) noexcept
    {
        const auto buffer = of(block).d_outputs[port].buffer;
        const lock guard(*buffer->mutex());
        return { buffer->write_pointer(), buffer->space_available() * buffer->get_sizeof_item(),
                 buffer->done() };
    }

    // Reads the buffer's tags directly. The reader would add its block's sample delay, but these
    // tags also go to members with other delays.
    static void tags(void* block, size_t port, size_t items, void* list,
                     void (*add)(void*, size_t, void*)) noexcept
    {
        const auto& [reader, buffer, _] = of(block).d_inputs[port];
        const lock guard(*buffer->mutex());
        const auto first = reader->nitems_read();
        const auto end = buffer->get_tags_lower_bound(first + items);
        for (auto each = buffer->get_tags_lower_bound(first); each != end; ++each)
            add(list, each->first - first, new tag_t(each->second));
    }

    static void tell_writer(const rings::input& input)
    {
        tell(input.writer, &tpb_detail::output_changed, &tpb_detail::output_cond);
    }

    static void tell_readers(const rings::output& output)
    {
        for (const auto reader : output.readers)
            tell(reader, &tpb_detail::input_changed, &tpb_detail::input_cond);
    }

    static void consume(void* block, size_t port, size_t items, bool notify) noexcept
    {
        of(block).d_inputs[port].reader->update_read_pointer(items);
        if (notify)
            tell_writer(of(block).d_inputs[port]);
    }

    static void produce(void* block, size_t port, size_t items, bool notify) noexcept
    {
        // The scheduler wakes a standalone block's readers.
        if (of(block).d_standalone)
            return of(block).d_detail->produce(port, items);
        of(block).d_outputs[port].buffer->update_write_pointer(items);
        if (notify)
            tell_readers(of(block).d_outputs[port]);
    }

    static void count(void* block, size_t port, uint64_t items) noexcept
    {
        auto& ring = *of(block).d_outputs[port].buffer;
        const lock guard(*ring.mutex());
        ring.*writer::counter += items;
        for (size_t index = 0; index < ring.nreaders(); index++)
            ring.reader(index)->*reader::counter += items;
    }

    static void add_tag(void* block, size_t port, size_t item, tag_t tag)
    {
        const auto buffer = of(block).d_outputs[port].buffer;
        tag.offset = buffer->nitems_written() + item;
        buffer->add_item_tag(tag);
    }

    static void pass_tag(void* block, size_t port, size_t item, const void* tag) noexcept
    {
        add_tag(block, port, item, *static_cast<const tag_t*>(tag));
    }

    static void make_tag(void* block, size_t port, size_t item, const abi::value* parts) noexcept
    {
        tag_t tag;
        tag.key = to_pmt(parts[0]);
        tag.value = to_pmt(parts[1]);
        // A whole number is a packet's length, which stock blocks read as a long.
        if (pmt::is_uint64(tag.value))
            tag.value = pmt::from_long(pmt::to_uint64(tag.value));
        tag.srcid = to_pmt(parts[2]);
        add_tag(block, port, item, tag);
    }

    static void close_input(void* block, size_t port) noexcept
    {
        of(block).d_inputs[port].buffer->set_done(true);
        tell_writer(of(block).d_inputs[port]);
    }

    static void close_output(void* block, size_t port) noexcept
    {
        of(block).d_outputs[port].buffer->set_done(true);
        tell_readers(of(block).d_outputs[port]);
    }

    static abi::neighbour_state look_at_neighbour(void* block, size_t port, size_t index) noexcept
    {
        const auto& [other, detail, reader, rate] = of(block).d_outputs[port].neighbours[index];
        abi::neighbour_state state{ 0, 0, false, detail->done() || other->finished() };
        {
            const lock guard(detail->d_tpb.mutex);
            state.awake = !detail->d_tpb.input_changed;
        }
        for (int n = 0; n < detail->ninputs(); n++) {
            const auto input = detail->input(n);
            const lock guard(*input->mutex());
            const int unread = input->items_available() - int(other->history() - 1);
            state.progress += input->nitems_read() + input->buffer()->nitems_written();
            if (input == reader)
                state.unread = std::max(unread, 0) / rate;
        }
        for (int n = 0; n < detail->noutputs(); n++) {
            const lock guard(*detail->output(n)->mutex());
            state.progress += detail->output(n)->nitems_written();
        }
        return state;
    }

    static void wake_neighbour(void* block, size_t port, size_t index) noexcept
    {
        of(block).d_outputs[port].neighbours[index].detail->d_tpb.notify_msg();
    }

    static uint32_t tag_policy(void* block) noexcept
    {
        return of(block).d_owner.tag_propagation_policy();
    }

    static uint64_t tag_delay(void* block, size_t port) noexcept
    {
        return of(block).d_inputs[port].reader->sample_delay();
    }

    static void wake(void* block) noexcept { of(block).d_detail->d_tpb.notify_msg(); }

    static void publish(void* block, const abi::value* parts) noexcept
    {
        of(block).d_owner.message_port_pub(to_pmt(parts[0]), to_pmt(parts[1]));
    }

    static void release_rings(void* block) noexcept
    {
        of(block).d_outputs.clear();
        std::exchange(of(block).d_held, {});
    }

    static bool tag_has_key(const void* tag, const char* key, size_t length) noexcept
    {
        const auto& own = static_cast<const tag_t*>(tag)->key;
        return own && pmt::is_symbol(own) &&
               pmt::symbol_to_string(own) == std::string_view(key, length);
    }

    static void tag_value(const void* tag, abi::reply to) noexcept
    {
        to.take(to.context, lent(static_cast<const tag_t*>(tag)->value).get());
    }

    static void drop_tag(void* tag) noexcept { delete static_cast<tag_t*>(tag); }
};

const abi::host rings::host = {
    host_calls::readable,          host_calls::writable,       host_calls::tags,
    host_calls::consume,           host_calls::produce,        host_calls::count,
    host_calls::pass_tag,          host_calls::make_tag,       host_calls::close_input,
    host_calls::close_output,

    host_calls::look_at_neighbour, host_calls::wake_neighbour, host_calls::tag_policy,
    host_calls::tag_delay,         host_calls::wake,           host_calls::publish,
    host_calls::release_rings,     host_calls::tag_has_key,    host_calls::tag_value,
    host_calls::drop_tag,
};

void rings::start(const abi::member* core)
{
    const auto detail = d_owner.detail();
    const bool fresh = d_last_detail.lock() != detail;
    d_last_detail = detail;
    d_detail = detail.get();
    d_inputs.clear();
    d_outputs.clear();
    d_standalone = false;
    if (detail->done())
        return;

    const auto hold = [&](const block_sptr& other) {
        d_held.insert(d_held.end(), { other, other->detail() });
        return other->detail().get();
    };
    hold(cast_to_block_sptr(d_owner.to_basic_block()));
    std::vector<abi::ring> all;
    // The entries of `all` point into these strings.
    std::vector<std::string> names;
    names.reserve(detail->ninputs() + detail->noutputs());
    const auto describe = [&](gr::buffer* ring, unsigned tag_delay, std::string neighbours) {
        d_standalone |= ring->get_mapping_type() != buffer_mapping_type::double_mapped;
        all.push_back({ reinterpret_cast<uintptr_t>(ring), group_of(ring), ring->bufsize() - 1,
                        ring->nreaders(), tag_delay,
                        names.emplace_back(std::move(neighbours)).c_str(), 1, 0, 0, 0 });
    };
    for (int port = 0; port < detail->ninputs(); port++) {
        const auto reader = detail->input(port).get();
        const auto ring = reader->buffer().get();
        d_inputs.push_back({ reader, ring, hold(ring->link()) });
        describe(ring, reader->sample_delay(), ring->link()->alias());
    }
    for (int port = 0; port < detail->noutputs(); port++) {
        const auto ring = detail->output(port).get();
        auto& own = d_outputs.emplace_back(output{ ring, {}, watched_from(ring) });
        std::string others;
        for (size_t n = 0; n < own.buffer->nreaders(); n++) {
            const auto reader = own.buffer->reader(n)->link();
            own.readers.push_back(hold(reader));
            if (!is_ours(reader))
                others += (others.empty() ? "" : ", ") + reader->alias();
        }
        describe(ring, 0, others);
        const auto reached = reached_from(ring);
        all.back().multiple = d_owner.output_multiple();
        all.back().watched = own.neighbours.size();
        all.back().reached = reached.size();
        all.back().portion = own.neighbours.empty() ? 0 : stock_portion(ring, own.neighbours);
        own.neighbours.insert(own.neighbours.end(), reached.begin(), reached.end());
    }
    const auto name = d_owner.alias();
    const abi::wiring wiring{ name.c_str(),
                              all.data(),
                              d_inputs.size(),
                              d_outputs.size(),
                              uint32_t(d_owner.tag_propagation_policy()),
                              fresh,
                              d_standalone,
                              !pmt::is_null(d_owner.message_subscribers(pmt::intern("messages"))) };
    abi::core().start(core, &host, this, &wiring);
}

void rings::claim(bool claimed)
{
    const auto detail = d_owner.detail();
    if (!claimed)
        return detail->post_work_cleanup();
    for (int port = 0; port < detail->ninputs(); port++)
        detail->input(port)->buffer()->increment_active();
    for (int port = 0; port < detail->noutputs(); port++)
        detail->output(port)->increment_active();
}

void rings::wait(abi::wait how)
{
    boost::this_thread::interruption_point();
    auto& news = d_detail->d_tpb;
    lock guard(news.mutex);
    if (how.what == abi::listen::inputs)
        news.input_cond.wait(guard, [&] { return news.input_changed; });
    else if (how.what == abi::listen::outputs)
        news.output_cond.wait(guard, [&] { return news.output_changed; });
    else if (!news.output_changed && !news.input_changed)
        news.output_cond.timed_wait(guard, boost::posix_time::microseconds(how.microseconds));
    news.input_changed = news.output_changed = false;
}

} // namespace gr::clradio
