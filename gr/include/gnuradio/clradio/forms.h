// How the classes of clradio.h pass their arguments and results. Not for other use.
#pragma once

#include <gnuradio/analog/sig_source_waveform.h>
#include <gnuradio/clradio/adapter.h>
#include <gnuradio/digital/diff_coding_type.h>
#include <gnuradio/digital/interpolating_resampler_type.h>
#include <gnuradio/digital/timing_error_detector_type.h>
#include <gnuradio/fft/window.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>
#include <type_traits>

namespace gr::clradio::forms {

template <class Name>
using if_text = std::enable_if_t<std::is_convertible_v<const Name&, std::string_view>, int>;

//! A list of points, given directly or taken from a GNU Radio constellation.
struct constellation : std::vector<gr_complex> {
    using std::vector<gr_complex>::vector;

    constellation(const std::vector<gr_complex>& points) : vector(points) {}

    template <class Stock>
    constellation(const std::shared_ptr<Stock>& stock)
    {
        if (!stock)
            return;
        if (stock->dimensionality() != 1)
            throw std::invalid_argument("a constellation must have one dimension");
        *this = stock->points();
        float reach = 0;
        for (const auto point : *this)
            reach = std::max(reach, std::abs(point));
        // Check that it decides by the nearest point, at probes on a golden-angle spiral.
        for (int n = 1; n <= 512; n++) {
            const auto probe = std::polar(reach * std::sqrt(n / 128.0f), 2.399963f * n);
            const auto distance = std::abs(probe - at(stock->decision_maker(&probe)));
            for (const auto point : *this)
                if (std::abs(probe - point) < distance - 1e-4f * reach)
                    throw std::invalid_argument("a constellation must decide by its nearest point");
        }
    }
};

template <class T>
pmt::pmt_t to_pmt(const T& value)
{
    if constexpr (std::is_same_v<T, bool>) {
        return pmt::from_bool(value);
    } else if constexpr (std::is_enum_v<T>) {
        return pmt::from_long(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
        return pmt::intern(value);
    } else if constexpr (std::is_integral_v<T>) {
        return value < 0 ? pmt::from_long(value) : pmt::from_uint64(value);
    } else if constexpr (std::is_convertible_v<T, std::complex<double>>) {
        return pmt::from_complex(std::complex<double>(value));
    } else if constexpr (std::is_convertible_v<typename T::value_type, std::complex<double>>) {
        const std::vector<std::complex<double>> numbers(value.begin(), value.end());
        return pmt::init_c64vector(numbers.size(), numbers);
    } else {
        const auto rows = pmt::make_vector(value.size(), pmt::PMT_NIL);
        for (size_t row = 0; row < value.size(); row++)
            pmt::vector_set(rows, row, to_pmt(value[row]));
        return rows;
    }
}

template <class T>
T from_number(std::complex<double> number)
{
    if constexpr (std::is_arithmetic_v<T>)
        return static_cast<T>(number.real());
    else
        return static_cast<T>(number);
}

template <class T>
T from_pmt(const pmt::pmt_t& value)
{
    if constexpr (std::is_same_v<T, bool>) {
        return pmt::to_bool(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
        return pmt::symbol_to_string(value);
    } else if constexpr (std::is_enum_v<T> || std::is_integral_v<T>) {
        return pmt::is_uint64(value) ? T(pmt::to_uint64(value)) : T(pmt::to_long(value));
    } else if constexpr (std::is_convertible_v<T, std::complex<double>>) {
        return from_number<T>(pmt::to_complex(value));
    } else if constexpr (std::is_convertible_v<typename T::value_type, std::complex<double>>) {
        T numbers;
        for (const auto number : pmt::c64vector_elements(value))
            numbers.push_back(from_number<typename T::value_type>(number));
        return numbers;
    } else {
        T rows;
        for (size_t row = 0; row < pmt::length(value); row++)
            rows.push_back(from_pmt<typename T::value_type>(pmt::vector_ref(value, row)));
        return rows;
    }
}

//! The stock window, with its length rounded up to odd. Empty for an invalid length, which the core
//! then reports with a better message.
CLRADIO_API pmt::pmt_t weights(gr::fft::window::win_type window, int64_t length, double param);

} // namespace gr::clradio::forms
