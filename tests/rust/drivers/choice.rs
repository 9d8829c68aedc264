//! Which device a name opens, on machines with several.

use clradio::Device;

use super::Child;

/// Runs `body` on a machine with these imitated devices, twice if the measurements are to be read back.
fn on_machine(devices: &str, runs: usize, body: impl Fn()) {
    let cache = tempfile::tempdir().unwrap();
    let child = (Child::strict().with("STRICT_DEVICE", devices))
        .with("POCL_DEVICES", devices.split(' ').map(|_| "pthread").collect::<Vec<_>>().join(" "))
        .with("CLRADIO_CACHE_DIR", cache.path().display());
    for run in 0..runs {
        child.clone().with("RUN", run).pass(&format!("{devices} {run}"), &body);
    }
}

fn opens(name: &str) -> String {
    Device::open(name).map_or("nothing".into(), |device| device.name().into())
}

#[test]
fn a_makers_or_a_products_name_finds_its_gpu_before_a_processor() {
    on_machine("ryzen arc radeon geforce", 1, || {
        let radeon = ["radeon", "AMD", "RX 6800 XT", "rx6800", "Radeon RX 6800", "gfx1030"];
        for name in radeon {
            assert_eq!(opens(name), "AMD Radeon RX 6800 XT (gfx1030)", "{name}");
        }
        for name in ["intel", "arc", "Arc A380", "Intel Arc A380", "arc(tm)"] {
            assert_eq!(opens(name), "Intel(R) Arc(TM) A380 Graphics", "{name}");
        }
        for name in ["nvidia", "geforce", "rtx 3080", "NVIDIA GeForce RTX 3080"] {
            assert_eq!(opens(name), "GeForce RTX 3080", "{name}");
        }
        assert!(opens("ryzen").contains("5800H") && opens("cpu").contains("5800H"));
        assert_eq!(["radeon rx 7900", "nvidia a380", "+"].map(opens), ["nothing"; 3]);
    });
    on_machine("ryzen navi", 1, || {
        assert!(["radeon", "amd"].map(opens).iter().all(|name| name.starts_with("NAVI21")));
    });
}

#[test]
fn the_fastest_card_and_driver_win_whatever_units_they_report() {
    on_machine("navi radeon", 1, || {
        assert!(
            ["auto", "gpu", "radeon"].map(opens).iter().all(|name| name.ends_with("(gfx1030)"))
        );
    });
    on_machine("arc geforce", 2, || {
        assert_eq!(opens("auto"), "GeForce RTX 3080");
        // The second run reads what the first has measured, and launches only the self-test.
        if std::env::var("RUN").unwrap() == "1" {
            assert_eq!(Device::open("arc").unwrap().statistics().launches, 1);
        }
    });
}
