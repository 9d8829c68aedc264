// Eight blocks read one ring and share a device: the flowgraph in which gr-clenabled crashes
// Intel's driver.
//
//   eight_blocks [DEVICE]

#include <gnuradio/blocks/head.h>
#include <gnuradio/blocks/vector_sink.h>
#include <gnuradio/blocks/vector_source.h>
#include <gnuradio/clradio/clradio.h>
#include <gnuradio/top_block.h>

#include <iostream>

int main(int count, char** arguments)
try {
    const std::string device = count > 1 ? arguments[1] : "auto";
    const size_t samples = 1'000'000, period = 1001, decimation = 8;
    std::vector<gr_complex> signal;
    for (size_t n = 0; n < period; n++)
        signal.push_back(std::polar(1.0f, 0.001f * n * n));

    const auto top = gr::make_top_block("eight_blocks");
    const auto head = gr::blocks::head::make(sizeof(gr_complex), samples);
    top->connect(gr::blocks::vector_source_c::make(signal, true), 0, head, 0);
    std::vector<gr::blocks::vector_sink_c::sptr> sinks;
    for (int k = 0; k < 8; k++) {
        const std::vector<float> taps{ 1, float(k) };
        const auto filter = gr::clradio::fir_filter_ccf::make(decimation, taps, device);
        top->connect(head, 0, filter, 0);
        top->connect(filter, 0, sinks.emplace_back(gr::blocks::vector_sink_c::make()), 0);
    }
    top->run();
    std::cout << gr::clradio::report(top);

    int complete = 0, right = 0;
    for (int k = 0; k < 8; k++) {
        const auto y = sinks[k]->data();
        bool fits = y.size() == samples / decimation;
        complete += fits;
        for (size_t m = 1; fits && m < y.size(); m++) {
            const size_t n = m * decimation;
            fits = std::abs(y[m] - signal[n % period] - float(k) * signal[(n - 1) % period]) < 1e-5;
        }
        right += fits;
    }
    std::cout << complete << " outputs are complete, and " << right << " are right\n";
    return right == 8 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 2;
}
