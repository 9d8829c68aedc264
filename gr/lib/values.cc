#include "values.h"

#include <gnuradio/clradio/forms.h>
#include <gnuradio/digital/constellation.h>

#include <any>
#include <stdexcept>

namespace gr::clradio {
namespace {

using abi::kind;
using number = std::complex<double>;

// The deepest nesting that is converted. No block reads deeper, and a PMT can contain itself.
constexpr int deepest = 4;

template <class T>
std::vector<number> widened(const std::vector<T>& elements)
{
    return { elements.begin(), elements.end() };
}

std::vector<number> numbers_of(const pmt::pmt_t& vector)
{
#define CLRADIO_TRY(type)                                                                          \
    if (pmt::is_##type##vector(vector))                                                            \
        return widened(pmt::type##vector_elements(vector));
    CLRADIO_TRY(f32)
    CLRADIO_TRY(c32)
    CLRADIO_TRY(f64)
    CLRADIO_TRY(u8)
    CLRADIO_TRY(s8)
    CLRADIO_TRY(u16)
    CLRADIO_TRY(s16)
    CLRADIO_TRY(u32)
    CLRADIO_TRY(s32)
    CLRADIO_TRY(u64)
    CLRADIO_TRY(s64)
#undef CLRADIO_TRY
    return pmt::c64vector_elements(vector);
}

// The points of a constellation in a message, if it decides by the nearest one. Otherwise none.
std::vector<number> points_of(const pmt::pmt_t& value)
{
    // Older releases of GNU Radio hold a boost::any, whose cast is found by its argument.
    using std::any_cast;
    const auto held = pmt::any_ref(value);
    const auto constellation = any_cast<digital::constellation_sptr>(&held);
    try {
        return widened(constellation ? forms::constellation(*constellation)
                                     : forms::constellation());
    } catch (const std::invalid_argument&) {
        return {};
    }
}

std::vector<pmt::pmt_t> elements_of(const pmt::pmt_t& value)
{
    std::vector<pmt::pmt_t> elements;
    if (pmt::is_dict(value)) {
        for (auto rest = value; pmt::is_pair(rest); rest = pmt::cdr(rest))
            elements.push_back(pmt::car(rest));
        return elements;
    }
    for (size_t n = 0; n < pmt::length(value); n++)
        elements.push_back(pmt::is_tuple(value) ? pmt::tuple_ref(value, n)
                                                : pmt::vector_ref(value, n));
    return elements;
}

std::string text_of(const abi::value& value)
{
    return { static_cast<const char*>(value.data), value.count };
}

pmt::pmt_t dictionary_of(const abi::value* pairs, size_t count)
{
    auto dictionary = pmt::make_dict();
    for (size_t n = 0; n < count; n++) {
        const auto pair = to_pmt(pairs[n]);
        dictionary = pmt::dict_add(dictionary, pmt::car(pair), pmt::cdr(pair));
    }
    return dictionary;
}

} // namespace

lent::lent(const pmt::pmt_t& value, int depth)
{
    if (!value || pmt::is_null(value) || depth > deepest) {
        d_value.type = kind::nothing;
    } else if (pmt::is_bool(value)) {
        d_value = { kind::flag, pmt::to_bool(value), 0, 0, nullptr, 0 };
    } else if (pmt::is_integer(value)) {
        d_value = { kind::integer, uint64_t(pmt::to_long(value)), 0, 0, nullptr, 0 };
    } else if (pmt::is_uint64(value)) {
        d_value = { kind::natural, pmt::to_uint64(value), 0, 0, nullptr, 0 };
    } else if (pmt::is_number(value)) {
        const auto both = pmt::to_complex(value);
        d_value = { kind::number, 0, both.real(), both.imag(), nullptr, 0 };
    } else if (pmt::is_symbol(value)) {
        const auto text = pmt::symbol_to_string(value);
        d_text.assign(text.begin(), text.end());
        d_value = { kind::text, 0, 0, 0, d_text.data(), d_text.size() };
    } else if (pmt::is_uniform_vector(value) || pmt::is_any(value)) {
        d_numbers = pmt::is_any(value) ? points_of(value) : numbers_of(value);
        d_value = { kind::numbers, 0, 0, 0, d_numbers.data(), d_numbers.size() };
    } else if (pmt::is_dict(value) || pmt::is_tuple(value) || pmt::is_vector(value)) {
        hold(kind::list, elements_of(value), depth);
    } else if (pmt::is_pair(value)) {
        hold(kind::pair, { pmt::car(value), pmt::cdr(value) }, depth);
    }
}

lent::lent(const std::vector<pmt::pmt_t>& list) { hold(kind::list, list, 0); }

void lent::hold(kind type, const std::vector<pmt::pmt_t>& parts, int depth)
{
    for (const auto& part : parts)
        d_values.push_back(*d_parts.emplace_back(part, depth + 1).get());
    d_value = { type, 0, 0, 0, d_values.data(), d_values.size() };
}

pmt::pmt_t to_pmt(const abi::value& value)
{
    const auto parts = static_cast<const abi::value*>(value.data);
    switch (value.type) {
    case kind::flag:
        return pmt::from_bool(value.bits != 0);
    case kind::integer:
        return pmt::from_long(int64_t(value.bits));
    case kind::natural:
        return pmt::from_uint64(value.bits);
    case kind::number:
        return value.imaginary == 0 ? pmt::from_double(value.real)
                                    : pmt::from_complex(value.real, value.imaginary);
    case kind::text:
        return pmt::intern(text_of(value));
    case kind::numbers:
        return pmt::init_c64vector(value.count, static_cast<const number*>(value.data));
    case kind::pair:
        return pmt::cons(to_pmt(parts[0]), to_pmt(parts[1]));
    case kind::list: {
        if (value.count > 0 && parts[0].type == kind::pair)
            return dictionary_of(parts, value.count);
        const auto list = pmt::make_vector(value.count, pmt::PMT_NIL);
        for (size_t n = 0; n < value.count; n++)
            pmt::vector_set(list, n, to_pmt(parts[n]));
        return list;
    }
    default:
        return pmt::PMT_NIL;
    }
}

answer::operator abi::reply()
{
    return { this, [](void* context, const abi::value* result) noexcept {
                auto& self = *static_cast<answer*>(context);
                const bool is_list = result->type == kind::list;
                const auto first = is_list ? static_cast<const abi::value*>(result->data) : result;
                for (size_t n = 0; n < (is_list ? result->count : 1); n++) {
                    if (first[n].type == kind::text)
                        self.texts.push_back(text_of(first[n]));
                }
                if (self.texts.empty())
                    self.value = to_pmt(*result);
            } };
}

const answer& answer::check(abi::status status) const
{
    if (status == abi::status::invalid)
        throw std::invalid_argument(texts.at(0));
    if (status == abi::status::failed)
        throw std::runtime_error(texts.at(0));
    return *this;
}

} // namespace gr::clradio
