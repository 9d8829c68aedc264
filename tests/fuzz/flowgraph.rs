#![no_main]

use clradio_fuzz::save;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop(clradio::load_flowgraph(&save("a.toml", bytes))));
