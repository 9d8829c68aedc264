//! The pool, as a stream meets it.

use clradio::{Block, Complex32, ErrorKind, Graph, Item};

use crate::common::{Chain, assert_close, block, convolve, noise, private_devices, widen};

const TAPS: [f64; 31] = [0.03; 31];

fn receiver() -> [Block; 3] {
    [
        block("multiply_const", [("k", 2.into())]),
        block("fir_filter", [("taps", TAPS.into()), ("decimation", 4.into())]),
        block("quadrature_demod", []),
    ]
}

#[test]
fn a_warm_stream_allocates_nothing() {
    for device in private_devices() {
        let (mut chain, x) = (Chain::new(&device, &receiver()), noise(1, 50_000));
        let mut run = |times| (0..times).for_each(|_| drop(chain.run::<_, f32>(&x)));
        // A rare lag of the device adds a buffer, up to a few of each size, so warming up has no
        // fixed length.
        let is_warm = |_| {
            let before = device.statistics();
            run(300);
            assert!(device.statistics().reuses >= before.reuses + 300);
            device.statistics().allocations == before.allocations
        };
        assert!((0..10).any(is_warm));
        drop(chain);
        assert_eq!(device.statistics().leased_bytes, 0);
    }
}

#[test]
fn a_long_write_fits_a_small_budget() {
    for device in private_devices() {
        device.set_memory_budget(1 << 20);
        let x = noise(2, 400_000);
        let filter = block("fir_filter", [("taps", TAPS.into())]);
        let y: Vec<Complex32> = Chain::new(&device, &[filter]).run(&x);
        assert_close(&y, &convolve(&widen(&x), &TAPS));
        assert!(device.statistics().peak_bytes <= 1 << 20);
    }
}

#[test]
fn a_full_pool_gives_an_error_and_other_streams_go_on() {
    for device in private_devices() {
        device.set_memory_budget(1 << 20);
        let mut graph = Graph::new(&device);
        let ports = [(); 2].map(|()| graph.input(Item::COMPLEX).unwrap());
        graph.add(&block("add", []), &ports).unwrap();
        // With nothing on the second input, the first one's samples pile up.
        let error = graph.write(ports[0], &noise(3, 200_000)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Memory);
        assert!(error.to_string().contains("budget of 1048576"), "{error}");
        assert_eq!(graph.write(ports[1], &noise(3, 1)).unwrap_err().kind(), ErrorKind::Memory);

        drop(graph);
        assert_eq!(device.statistics().leased_bytes, 0);
        assert_eq!(Chain::new(&device, &receiver()).run::<_, f32>(&noise(4, 4000)).len(), 1000);
    }
}
