"""Runs the stock cases on the preloaded library's classes, which GNU Radio's own bindings make."""

import os

from clradio._accelerate.compiled import library

library.load()
library.configure(library.Settings("native", [], report=False, compare=False))
os.environ.setdefault("CLRADIO_TEST_SEEDS", "1")


def main():
    import clradio
    import flow
    import test_gr_stock as stock_tests
    from clradio._accelerate.compiled.source import served
    from clradio._gnuradio import release
    from clradio.gr._build import headers

    def both(name, case, _):
        make, arguments = flow.stock(name), case.arguments.values()
        ours = make(*arguments)
        with library.bypassed():
            stock = make(*arguments)
        assert ours.name() == f"clradio_{name}" and not stock.name().startswith("clradio")
        return ours, stock

    stock_tests.both, device = both, clradio.Device("native")
    names = sorted({each.declared.name for each in served(headers(), release())})
    for name in names:
        print(name, flush=True)
        stock_tests.test_counts_tags_and_values_in_two_runs(name, device)
        stock_tests.test_each_setter_and_message(name, device)
    print("passed:", *names)


main()
