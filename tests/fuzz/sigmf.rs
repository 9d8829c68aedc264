#![no_main]

use clradio_fuzz::{read, save};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    save("a.sigmf-data", &[7; 999]);
    read(&save(if bytes.starts_with(b"{") { "a.sigmf-meta" } else { "a.sigmf" }, bytes));
});
