// The methods that carrier loops inherit from gr::blocks::control_loop. They are not virtual, so a
// stand-in can't override them. The library defines them for all loops, and passes stock ones on.

#include "stand_in.h"

#include <gnuradio/blocks/control_loop.h>

namespace gr::blocks {
namespace {

template <class Result, class Loop, class... Values>
Result call_loop(Loop* loop, const char* method, Result (*stock)(Loop*, Values...),
                 Values... values)
{
    const auto ours = dynamic_cast<const clradio::stand_in*>(loop);
    if (!ours)
        return stock(loop, values...);
    const auto result = ours->attempt(method, clradio::arguments(values...));
    if (!result)
        return stock(dynamic_cast<control_loop*>(ours->stock_twin().get()), values...);
    if constexpr (!std::is_void_v<Result>)
        return clradio::forms::from_pmt<Result>(result);
}

// A virtual method has no address to look up, so the symbol is spelled out.
template <class Function>
Function* stock_method(const char* qualifier, const std::string& name, const char* parameters)
{
    return reinterpret_cast<Function*>(
        clradio::process::stock_symbol("_ZN" + std::string(qualifier) + "2gr6blocks12control_loop" +
                                       std::to_string(name.size()) + name + "E" + parameters));
}

} // namespace

#define CLRADIO_ACCESSORS(name)                                                                    \
    void control_loop::set_##name(float value)                                                     \
    {                                                                                              \
        static const auto stock = stock_method<void(control_loop*, float)>("", __func__, "f");     \
        call_loop(this, __func__, stock, value);                                                   \
    }                                                                                              \
    float control_loop::get_##name() const                                                         \
    {                                                                                              \
        static const auto stock = stock_method<float(const control_loop*)>("K", __func__, "v");    \
        return call_loop(this, __func__, stock);                                                   \
    }
CLRADIO_ACCESSORS(loop_bandwidth)
CLRADIO_ACCESSORS(damping_factor)
CLRADIO_ACCESSORS(alpha)
CLRADIO_ACCESSORS(beta)
CLRADIO_ACCESSORS(frequency)
CLRADIO_ACCESSORS(phase)
CLRADIO_ACCESSORS(max_freq)
CLRADIO_ACCESSORS(min_freq)
#undef CLRADIO_ACCESSORS

void control_loop::update_gains()
{
    static const auto stock = stock_method<void(control_loop*)>("", __func__, "v");
    call_loop(this, __func__, stock);
}

} // namespace gr::blocks
