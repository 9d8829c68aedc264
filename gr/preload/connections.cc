// Sees each connection that compiled code makes: to count the blocks that stay stock, and to tap
// those that are compared.

#include "stand_in.h"

#include <gnuradio/hier_block2.h>

#include <cstring>

namespace gr::clradio {
namespace {

// The stock definition of a method, as a function that takes the object first.
template <class... Values>
auto stock_of(void (hier_block2::*method)(Values...))
{
    // The pointer to a method that is not virtual starts with its address.
    void* own;
    std::memcpy(&own, &method, sizeof own);
    return reinterpret_cast<void (*)(hier_block2*, Values...)>(process::stock_symbol(own));
}

// One port of a compared block, and the output on which its samples can be read.
struct tapped_port {
    std::weak_ptr<watch> watcher;
    bool is_input;
    int port;
    long writer_id;
    int output;
    std::weak_ptr<basic_block> writer, tap;
    // The ids and ports of the readers whose connections need the tap.
    std::set<std::pair<long, int>> readers;
};

// By the id of the hierarchical or top block in which they are connected.
auto& tapped_ports()
{
    static const auto all = new std::map<long, std::vector<tapped_port>>;
    return *all;
}

// Dropping a block can destroy a hierarchical block, which disconnects its own.
std::recursive_mutex tapping;

void note_if_stock(const basic_block_sptr& each)
{
    const auto plain = dynamic_cast<gr::block*>(each.get());
    if (!plain || dynamic_cast<adapter*>(plain))
        return;
    const auto file = process::file_of(&typeid(*plain));
    const bool is_source = !plain->input_signature()->max_streams();
    if (is_source && process::current_settings().compares)
        process::ask("source", { pmt::intern(file) });
    if (!is_source && plain->output_signature()->max_streams())
        process::note("connected", plain->unique_id(), plain->name(), file);
}

void add_tap(hier_block2& owner, const basic_block_sptr& writer, int output,
             const basic_block_sptr& reader, int input, bool is_input)
{
    const auto& watched = is_input ? reader : writer;
    const auto ours = dynamic_cast<stand_in*>(watched.get());
    if (!ours || !ours->watcher())
        return;
    const int port = is_input ? input : output;
    const std::lock_guard guard(tapping);
    auto& all = tapped_ports()[owner.unique_id()];
    auto found = std::find_if(all.begin(), all.end(), [&](const tapped_port& each) {
        return each.watcher.lock() == ours->watcher() && each.is_input == is_input &&
               each.port == port;
    });
    if (found == all.end()) {
        const auto side = is_input ? watched->input_signature() : watched->output_signature();
        const auto tap = make_tap(ours->watcher(), is_input, port, side->sizeof_stream_item(port));
        const process::stock_only uncounted;
        owner.connect(writer, output, tap, 0);
        found = all.insert(
            found,
            { ours->watcher(), is_input, port, writer->unique_id(), output, writer, tap, {} });
    }
    found->readers.emplace(reader->unique_id(), input);
}

// Forgets the connections that `is_gone` selects, and disconnects the taps that no other one needs.
template <class Selector>
void remove_taps(hier_block2& owner, Selector is_gone)
{
    if (!process::is_replacing())
        return;
    const std::lock_guard guard(tapping);
    auto entry = tapped_ports().extract(owner.unique_id());
    if (!entry)
        return;
    const process::stock_only uncounted;
    for (auto& each : entry.mapped()) {
        for (const auto& [reader, input] : std::set(each.readers)) {
            if (is_gone(each.writer_id, each.output, reader, input))
                each.readers.erase({ reader, input });
        }
        if (!each.readers.empty())
            tapped_ports()[owner.unique_id()].push_back(each);
        else if (const auto writer = each.writer.lock(), tap = each.tap.lock(); writer && tap)
            owner.disconnect(writer, each.output, tap, 0);
    }
}

} // namespace
} // namespace gr::clradio

namespace gr {

void hier_block2::connect(basic_block_sptr src, int src_port, basic_block_sptr dst, int dst_port)
{
    static const auto stock =
        clradio::stock_of<basic_block_sptr, int, basic_block_sptr, int>(&hier_block2::connect);
    stock(this, src, src_port, dst, dst_port);
    if (clradio::process::is_replacing()) {
        for (const bool is_input : { false, true }) {
            clradio::note_if_stock(is_input ? dst : src);
            clradio::add_tap(*this, src, src_port, dst, dst_port, is_input);
        }
    }
}

void hier_block2::disconnect(basic_block_sptr src, int src_port, basic_block_sptr dst, int dst_port)
{
    static const auto stock =
        clradio::stock_of<basic_block_sptr, int, basic_block_sptr, int>(&hier_block2::disconnect);
    stock(this, src, src_port, dst, dst_port);
    clradio::remove_taps(*this, [&](long writer, int output, long reader, int input) {
        return writer == src->unique_id() && output == src_port && reader == dst->unique_id() &&
               input == dst_port;
    });
}

void hier_block2::disconnect(basic_block_sptr block)
{
    static const auto stock = clradio::stock_of<basic_block_sptr>(&hier_block2::disconnect);
    clradio::remove_taps(*this, [&](long writer, int, long reader, int) {
        return block && (writer == block->unique_id() || reader == block->unique_id());
    });
    stock(this, block);
}

void hier_block2::disconnect_all()
{
    static const auto stock = clradio::stock_of(&hier_block2::disconnect_all);
    clradio::remove_taps(*this, [](long, int, long, int) { return true; });
    stock(this);
}

} // namespace gr
