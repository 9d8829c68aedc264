// A program that knows nothing of clradio. Its first argument names what it does.

#include <gnuradio/analog/pll_freqdet_cf.h>
#include <gnuradio/blocks/abs_blk.h>
#include <gnuradio/blocks/head.h>
#include <gnuradio/blocks/keep_one_in_n.h>
#include <gnuradio/blocks/multiply_const.h>
#include <gnuradio/blocks/null_sink.h>
#include <gnuradio/blocks/threshold_ff.h>
#include <gnuradio/blocks/vector_sink.h>
#include <gnuradio/blocks/vector_source.h>
#include <gnuradio/filter/freq_xlating_fir_filter.h>
#include <gnuradio/top_block.h>

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <iostream>

using namespace gr::blocks;

class negate : public gr::sync_block
{
public:
    negate()
        : gr::sync_block("negate", gr::io_signature::make(1, 1, sizeof(float)),
                         gr::io_signature::make(1, 1, sizeof(float)))
    {
    }

    int work(int count, gr_vector_const_void_star& inputs, gr_vector_void_star& outputs) override
    {
        for (int n = 0; n < count; n++)
            static_cast<float*>(outputs[0])[n] = -static_cast<const float*>(inputs[0])[n];
        return count;
    }
};

static void connect(const gr::top_block_sptr& top, const std::vector<gr::basic_block_sptr>& chain)
{
    for (size_t n = 1; n < chain.size(); n++)
        top->connect(chain[n - 1], 0, chain[n], 0);
}

static gr::basic_block_sptr ramp(bool repeats)
{
    std::vector<float> values(20000);
    for (size_t n = 0; n < values.size(); n++)
        values[n] = n;
    gr::tag_t tag;
    tag.offset = 100;
    tag.key = tag.value = pmt::intern("mark");
    return vector_source_f::make(values, repeats, 1, { tag });
}

// Prints some settings, and then the frequency that a PLL has found.
static void receive()
{
    std::vector<gr_complex> tone(40000);
    for (size_t n = 0; n < tone.size(); n++)
        tone[n] = std::polar(1.0, 0.65 * n);
    const auto tuner = gr::filter::freq_xlating_fir_filter_ccf::make(4, { 0.5, 0.5 }, 0, 1);
    const auto loop = gr::analog::pll_freqdet_cf::make(0.01, 0.01, -0.01);
    tuner->set_center_freq(0.1);
    // These are not virtual, and nor is decimation().
    loop->set_max_freq(0.5);
    loop->set_damping_factor(0.5);
    try {
        loop->set_loop_bandwidth(-1);
    } catch (const std::out_of_range&) {
        std::cout << "-1 ";
    }
    const auto top = gr::make_top_block("receive");
    const auto end = vector_sink_f::make();
    const auto gain = multiply_const_ff::make(2);
    connect(top,
            { vector_source_c::make(tone), tuner, loop, std::make_shared<negate>(), gain, end });
    connect(top, { gain, threshold_ff::make(-INFINITY, 1), null_sink::make(sizeof(float)) });
    connect(top, { gain, head::make(sizeof(float), 1 << 30), null_sink::make(sizeof(float)) });
    top->run();
    std::cout << tuner->decimation() << " " << tuner->taps().size() << " " << loop->get_alpha()
              << " " << loop->get_frequency() << " " << end->data().size() << " "
              << end->data().back() << "\n";
}

// Changes a setting and the connections while it runs, and is then ended by a head block.
static void change()
{
    const auto top = gr::make_top_block("change");
    const auto gain = multiply_const_ff::make(2);
    const auto later = abs_ff::make();
    const auto end = null_sink::make(sizeof(float));
    const auto wait_for_items = [&] {
        for (const auto first = end->nitems_read(0); end->nitems_read(0) < first + 100000;)
            usleep(1000);
    };
    connect(top, { ramp(true), gain, end });
    top->start();
    wait_for_items();
    gain->set_k(-3);
    wait_for_items();
    top->lock();
    top->disconnect(gain, 0, end, 0);
    connect(top, { gain, later, end });
    top->unlock();
    wait_for_items();
    top->stop();
    top->wait();
    top->disconnect_all();
    connect(top, { ramp(true), keep_one_in_n::make(4, 3), head::make(4, 30000), end });
    top->run();
}

// Only clradio's blocks have the port "set", so their stock twins miss these messages.
static void mislead()
{
    const auto top = gr::make_top_block("mislead");
    const auto gain = multiply_const_ff::make(2);
    const auto thinner = keep_one_in_n::make(sizeof(float), 2);
    gain->_post(pmt::intern("set"), pmt::cons(pmt::intern("k"), pmt::from_double(3)));
    thinner->_post(pmt::intern("set"), pmt::cons(pmt::intern("n"), pmt::from_long(4)));
    connect(top, { ramp(false), gain, abs_ff::make(), thinner, null_sink::make(sizeof(float)) });
    top->run();
}

static void print_block() { std::cout << abs_ff::make()->name() << std::endl; }

// Prints the block that it gets, and those of a forked child and of another program.
static void start_children(const char* self)
{
    print_block();
    for (const bool executes : { false, true }) {
        if (fork() == 0) {
            if (executes)
                execl(self, self, "print", nullptr);
            print_block();
            _exit(0);
        }
    }
    while (wait(nullptr) > 0) {
    }
    for (auto entry = environ; *entry; entry++)
        std::cout << *entry << "\n";
}

int main(int count, char** arguments)
{
    const std::string scene = count > 1 ? arguments[1] : "";
    if (scene == "receive")
        receive();
    else if (scene == "change")
        change();
    else if (scene == "mislead")
        mislead();
    else if (scene == "children")
        start_children(arguments[0]);
    else
        print_block();
    if (scene == "crash")
        std::raise(SIGKILL);
    return count > 2 ? std::stoi(arguments[2]) : 0;
}
