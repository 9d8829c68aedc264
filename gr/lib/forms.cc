#include <gnuradio/clradio/forms.h>

namespace gr::clradio {

pmt::pmt_t forms::weights(gr::fft::window::win_type window, int64_t length, double param)
{
    const bool fits = length > 1 && length <= 1 << 20;
    return to_pmt(fits ? gr::fft::window::build(window, length | 1, param) : std::vector<float>());
}

} // namespace gr::clradio
