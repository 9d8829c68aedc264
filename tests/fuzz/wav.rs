#![no_main]

use clradio_fuzz::{read, save};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(&save("a.wav", bytes)));
