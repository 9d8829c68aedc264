// The generated classes, beside stock ones. It prints each check that fails.

#include <gnuradio/blocks/head.h>
#include <gnuradio/blocks/vector_sink.h>
#include <gnuradio/blocks/vector_source.h>
#include <gnuradio/clradio/clradio.h>
#include <gnuradio/digital/constellation.h>
#include <gnuradio/filter/fir_filter_blk.h>
#include <gnuradio/filter/hilbert_fc.h>
#include <gnuradio/host_buffer.h>
#include <gnuradio/sync_block.h>

#include <cstring>
#include <iostream>

namespace cl = gr::clradio;
using floats = std::vector<float>;

static int failed = 0;
#define CHECK(...)                                                                                 \
    if (!(__VA_ARGS__) && ++failed)                                                                \
    std::cout << "line " << __LINE__ << ": " #__VA_ARGS__ "\n"

template <class T>
struct result {
    std::vector<T> samples;
    std::vector<gr::tag_t> tags;
};

template <class T = float>
static result<T> run(const floats& x, std::vector<gr::block_sptr> stages, uint64_t tagged = 0)
{
    // Tags are compared by the addresses of their parts.
    static const auto value = pmt::from_double(3);
    gr::tag_t tag;
    tag.offset = tagged;
    tag.key = pmt::intern("k");
    tag.value = value;
    const auto top = gr::make_top_block("test");
    const auto sink = gr::blocks::vector_sink<T>::make();
    stages.insert(stages.begin(), gr::blocks::vector_source_f::make(x, false, 1, { tag }));
    stages.push_back(sink);
    for (size_t n = 1; n < stages.size(); n++)
        top->connect(stages[n - 1], 0, stages[n], 0);
    top->run();
    CHECK(cl::failures(top).empty());
    return { sink->data(), sink->tags() };
}

template <class T>
static bool close(const result<T>& ours, const result<T>& stock)
{
    double error = 0, power = 0;
    for (size_t n = 0; n < std::min(ours.samples.size(), stock.samples.size()); n++) {
        error += std::norm(ours.samples[n] - stock.samples[n]);
        power += std::norm(stock.samples[n]);
    }
    return ours.samples.size() == stock.samples.size() && power > 0 && error <= 1e-10 * power &&
           ours.tags == stock.tags;
}

template <class Error, class Action>
static bool throws(const std::string& text, Action action)
{
    try {
        action();
    } catch (const Error& error) {
        return std::strstr(error.what(), text.c_str()) != nullptr;
    }
    return false;
}

// As the blocks of another accelerator are, whose rings are mapped only once.
struct custom_copy : gr::sync_block {
    static gr::io_signature::sptr port()
    {
        return gr::io_signature::make(1, 1, sizeof(float), gr::host_buffer::type);
    }

    custom_copy() : gr::sync_block("custom_copy", port(), port()) {}

    int work(int count, gr_vector_const_void_star& inputs, gr_vector_void_star& outputs) override
    {
        std::memcpy(outputs[0], inputs[0], count * sizeof(float));
        return count;
    }
};

// Under `clradio accelerate` the stock filter becomes ours too.
static void print_regions(const std::string& device)
{
    const auto top = gr::make_top_block("test");
    const auto filter = gr::filter::fir_filter_fff::make(1, { 1 });
    const auto level = cl::abs_ff::make(device);
    top->connect(gr::blocks::vector_source_f::make({ 1, 2 }), 0, filter, 0);
    top->connect(filter, 0, level, 0);
    top->connect(level, 0, gr::blocks::vector_sink_f::make(), 0);
    top->run();
    std::cout << cl::report(top);
}

int main(int count, char** arguments)
{
    const std::string device = arguments[1];
    if (count > 2) {
        print_regions(device);
        return 0;
    }
    floats x, taps{ 0.5, 0.25, -1 };
    for (int n = 0; n < 200'000; n++)
        x.push_back(std::sin(1e-4 * n * n));

    const auto filter = cl::fir_filter_fff::make(8, { 1 }, device);
    filter->set_taps(taps);
    CHECK(filter->taps() == taps && filter->decimation() == 8 && filter->failure().empty());
    const auto stock = run(x, { gr::filter::fir_filter_fff::make(8, taps) }, 1003);
    CHECK(close(run(x, { filter, cl::multiply_const_ff::make(1, device) }, 1003), stock));
    const auto custom = gnuradio::make_block_sptr<custom_copy>;
    CHECK(close(run(x,
                    { custom(), filter, cl::multiply_const_ff::make(1, device),
                      cl::delay::make(4, 0, device), custom() },
                    1003),
                stock));

    const auto blackman = gr::fft::window::WIN_BLACKMAN;
    CHECK(close(run<gr_complex>(x, { cl::hilbert_fc::make(30, blackman, device) }),
                run<gr_complex>(x, { gr::filter::hilbert_fc::make(30, blackman) })));

    const auto gain = cl::multiply_const_ff::make(2, device);
    gain->set_from_tags("k");
    CHECK(run({ 1, 1, 1 }, { gain }, 2).samples == floats{ 2, 2, 3 } && gain->k() == 3);

    const auto delay = cl::delay::make(sizeof(float), 0, device);
    delay->_post(pmt::intern("dly"), pmt::cons(pmt::PMT_NIL, pmt::from_long(2)));
    const auto gate = cl::pwr_squelch_ff::make(0, 1, 0, true);
    const auto gated = run({ 5, 0, 2, 3, 0 }, { delay, cl::skiphead::make(4, 3, device), gate });
    CHECK(gated.samples == floats{ 2, 3 } && delay->dly() == 2 && gate->gate() && !gate->unmuted());
    CHECK(gated.tags.size() == 1 && pmt::symbol_to_string(gated.tags.back().key) == "squelch_sob");

    const auto matrix = cl::multiply_matrix_cc::make({ { 1, { 0, 2 } } }, "native");
    CHECK(matrix->get_A().at(0).at(1) == gr_complex(0, 2) && !matrix->set_A({ { 1 } }));
    const auto source = cl::sig_source_c::make(8, gr::analog::GR_SAW_WAVE, 1, 1, "native");
    CHECK(source->waveform() == gr::analog::GR_SAW_WAVE && source->device() == "native");
    // The name is not taken for the flag that comes next.
    CHECK(throws<std::runtime_error>("no working device",
                                     [] { cl::rotator_cc::make(0.1, "no such"); }));
    CHECK(throws<std::invalid_argument>("decimation must be",
                                        [] { cl::fir_filter_fff::make(0, { 1 }); }));
    const auto qpsk = gr::digital::constellation_qpsk::make();
    CHECK(cl::constellation_decoder_cb::make(qpsk, "native")->decimation() == 1);
    const auto halves = gr::digital::constellation_psk::make(qpsk->points(), {}, 2);
    CHECK(throws<std::invalid_argument>("nearest point",
                                        [&] { cl::constellation_decoder_cb::make(halves); }));
    CHECK(throws<std::invalid_argument>("taps must be", [&] { filter->set_taps({ NAN }); }));
    return failed;
}
