#![no_main]

use clradio_fuzz::{read, save};

// Any file with a raw name, such as a File Meta Sink's, and the same bytes as detached headers.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    read(&save("a.cfile", bytes));
    save("b.cfile.hdr", bytes);
    read(&save("b.cfile", &[7; 999]));
});
