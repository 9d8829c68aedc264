// What the generated classes share. Each derives from a stock interface, and runs a clradio block.
#pragma once

#include "process.h"
#include "watch.h"

#include <gnuradio/clradio/forms.h>
#include <gnuradio/sync_decimator.h>
#include <gnuradio/sync_interpolator.h>
#include <gnuradio/tagged_stream_block.h>

#include <functional>
#include <mutex>

namespace gr::clradio {

// The arguments of a call, as the program gave them and as the core takes them.
struct arguments {
    template <class... Types>
    explicit arguments(const Types&... values)
    {
        (add(values), ...);
    }

    // Sets a value that the core takes and the program has not given.
    arguments& supply(size_t place, const pmt::pmt_t& value);

    std::vector<pmt::pmt_t> given, for_core;
    // Why the core can't take them, if that is known already.
    std::string refusal;

private:
    template <class T>
    void add(const T& value)
    {
        given.push_back(forms::to_pmt(value));
        for_core.push_back(given.back());
    }

    template <class Constellation>
    void add(const std::shared_ptr<Constellation>& value)
    {
        try {
            add(forms::constellation(value));
        } catch (const std::exception& error) {
            refusal = error.what();
        }
    }
};

// One call of a stock make().
struct request {
    const char* constructor;
    arguments values;
    std::function<basic_block_sptr()> make_stock;
    // The definition that make_stock calls, and the program's code that has called.
    const void *stock, *caller;
};

class stand_in : public adapter
{
public:
    using factory = stand_in* (*)(core_block&, const request&);

    // Makes clradio's block if it can and may, and otherwise the stock one.
    static basic_block_sptr choose(const request& wanted, factory make_ours);

    // Calls a method in the core. The result is null if the core refuses the values.
    pmt::pmt_t attempt(const char* method, const arguments& values) const;

    // A new stock block. After a refusal it shows what the program would get on stock: an
    // exception, or a result.
    basic_block_sptr stock_twin() const;

    // Null unless the block is compared with stock.
    const std::shared_ptr<watch>& watcher() const { return d_watch; }

protected:
    stand_in(gr::block& owner, core_block& made, const request& wanted);
    void handle_message(const char* port, const pmt::pmt_t& message) override;
    void start_run();
    void stop_run();

    // For a getter that returns a reference.
    template <class T>
    const T& kept(const char* method, T value) const
    {
        const std::lock_guard guard(d_keeping);
        auto& slot = d_kept[method];
        if (!slot)
            slot = std::make_shared<T>();
        if (*static_cast<T*>(slot.get()) != value)
            *static_cast<T*>(slot.get()) = std::move(value);
        return *static_cast<T*>(slot.get());
    }

private:
    gr::block& d_block;
    std::function<basic_block_sptr()> d_make_stock;
    std::shared_ptr<watch> d_watch;
    mutable std::mutex d_keeping;
    mutable std::map<std::string, std::shared_ptr<void>> d_kept;
};

// A stand-in for a block whose stock interface derives from Root, such as gr::sync_block.
template <class Root>
class stand_in_of : virtual public Root, public stand_in
{
public:
    bool start() override
    {
        start_run();
        return true;
    }

    bool stop() override
    {
        stop_run();
        return true;
    }

    void forecast(int, gr_vector_int& required) override { forecast_core(required); }

    int general_work(int, gr_vector_int&, gr_vector_const_void_star&, gr_vector_void_star&) override
    {
        return serve_core();
    }

protected:
    stand_in_of(core_block& made, const request& wanted) : stand_in(*this, made, wanted)
    {
        // The core keeps to the rate itself.
        this->set_fixed_rate(false);
        if (this->output_multiple_set())
            this->set_output_multiple(1);
    }
};

template <class Ours>
stand_in* construct(adapter::core_block& made, const request& wanted)
{
    return new Ours(made, wanted);
}

} // namespace gr::clradio
