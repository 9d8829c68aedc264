// The C++ block as a Python module. The package makes each block's Rust member, and calls the
// block's methods on that member directly.

#include "table.h"

#include <gnuradio/clradio/block.h>

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;

namespace gr::clradio {
namespace {

const abi::table* loaded = nullptr;

class python_block : public block
{
public:
    using block::numbers_in;

    python_block(const std::string& name, uintptr_t address)
        : block({ name, member(reinterpret_cast<abi::member*>(address), abi::core().release) })
    {
    }
};

} // namespace

const abi::table& abi::core() { return *loaded; }

PYBIND11_MODULE(_block, module)
{
    py::module::import("gnuradio.gr");
    const auto table = py::module::import("clradio._core").attr("gr_table")();
    loaded = static_cast<const abi::table*>(PyCapsule_GetPointer(table.ptr(), nullptr));
    if (!loaded || loaded->version != abi::version)
        throw py::import_error("the block was built for another version of clradio");

    module.def("numbers_in", &python_block::numbers_in);
    py::class_<python_block, gr::block, gr::basic_block, std::shared_ptr<python_block>>(module,
                                                                                        "block")
        .def(py::init([](const std::string& name, uintptr_t member) {
            return gnuradio::make_block_sptr<python_block>(name, member);
        }))
        .def("set_msg_handler", [](python_block& self, const pmt::pmt_t& port,
                                   const std::function<void(pmt::pmt_t)>& handler) {
            self.set_msg_handler(port, handler);
        });
}

} // namespace gr::clradio
