//! Other drivers, real and imitated, and their faults.
//!
//! A loader reads its settings once, so each of these tests starts itself again as a child process.

mod auto;
mod choice;
mod faults;
mod intel;
mod launches;
mod processors;
mod real;
mod rules;

use std::path::PathBuf;
use std::process::Command;

const CASE: &str = "CLRADIO_TEST_CHILD";

/// How to start a child.
#[derive(Clone, Default)]
pub struct Child {
    variables: Vec<(&'static str, String)>,
    /// The program that starts it, with that program's arguments.
    wrapper: Vec<&'static str>,
}

/// How a child ended, and all that it printed.
struct Ending {
    success: bool,
    text: String,
}

fn layer() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libstrict.so")
}

/// A folder for this test that lasts from run to run.
fn folder(name: &str) -> String {
    let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    std::fs::create_dir_all(&path).unwrap();
    path
}

impl Child {
    /// Under the strict layer.
    fn strict() -> Self {
        Self::default()
            .with("OPENCL_LAYERS", layer().display())
            .with("CLRADIO_CACHE_DIR", folder("strict"))
    }

    pub fn imitating(device: &str) -> Self {
        Self::strict().with("STRICT_DEVICE", device).with("CLRADIO_TEST_DEVICE", device)
    }

    pub fn with(mut self, variable: &'static str, value: impl ToString) -> Self {
        self.variables.push((variable, value.to_string()));
        self
    }

    /// Runs `body` in the child. `case` tells a test's children apart. Only the parent gets an ending.
    fn run(&self, case: &str, body: impl FnOnce()) -> Option<Ending> {
        if let Ok(chosen) = std::env::var(CASE) {
            (chosen == case).then(body);
            return None;
        }
        let (own, thread) = (std::env::current_exe().unwrap(), std::thread::current());
        let mut command = Command::new("timeout");
        command.arg("1500").args(&self.wrapper).arg(own);
        command.args([thread.name().unwrap(), "--exact", "--nocapture"]);
        let output = command.env(CASE, case).envs(self.variables.clone()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(text.contains("running 1 test"), "{text}");
        Some(Ending { success: output.status.success(), text })
    }

    /// The same, for a child that must pass. Returns what it printed.
    pub fn pass(&self, case: &str, body: impl FnOnce()) -> Option<String> {
        let Ending { success, text } = self.run(case, body)?;
        let strict = self.variables.iter().any(|(variable, _)| *variable == "OPENCL_LAYERS");
        assert!(success && strict == text.contains("strict: no rule was broken"), "{case}: {text}");
        Some(text)
    }
}
