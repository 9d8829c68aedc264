#![no_main]

use clradio::rtl_tcp::{Command, Parser};

/// The commands up to any error, and whether there was none.
fn parse(bytes: &[u8], piece: usize) -> (Vec<Command>, bool) {
    let (mut parser, mut commands) = (Parser::default(), Vec::new());
    let outcome = bytes.chunks(piece).try_for_each(|it| parser.parse(it, |it| commands.push(it)));
    (commands, outcome.is_ok())
}

// The first byte tells how the others are cut, which must not matter.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((piece, bytes)) = bytes.split_first() else { return };
    let whole = parse(bytes, usize::MAX);
    assert_eq!(parse(bytes, usize::from(*piece) + 1), whole);
    let again = Vec::from_iter(whole.0.iter().flat_map(|command| command.bytes()));
    assert_eq!(parse(&again, usize::MAX), (whole.0, true));
});
