//! Every call that differs between operating systems: signals, standard streams and the exit.

use std::fs::File;
use std::io;
use std::time::Duration;

#[cfg(unix)]
pub use self::unix::*;
#[cfg(windows)]
pub use self::windows::*;

/// Calls `hook` when the process exits.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the hook is a safe function, which lives as long as the process.
    unsafe { libc::atexit(hook) };
}

/// Flushes the C library's streams, and ends the process with no further hook.
pub fn exit_now(status: i32) -> ! {
    // SAFETY: a null stream stands for all streams.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

#[cfg(unix)]
mod unix {
    use std::os::fd::{AsFd, AsRawFd};
    use std::{mem, ptr};

    use libc::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ};

    use super::{Duration, File, io};

    /// Loads a driver, and then restores the program's handlers for asynchronous signals.
    ///
    /// LLVM replaces them with its own: in PoCL when the devices are listed, and in Intel's CPU
    /// runtime with the first context. Those swallow `SIGUSR1`, and kill the process if another signal
    /// comes twice in a row. Handlers for faults stay the driver's, since PoCL needs `SIGFPE`.
    pub fn keeping_handlers<T>(load: impl FnOnce() -> T) -> T {
        let action = |signal| {
            // SAFETY: zeros are a valid `sigaction`, and the call only writes to it.
            unsafe {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                action
            }
        };
        let sent = [SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ];
        let before = sent.map(|signal| (signal, action(signal)));
        let loaded = load();
        for (signal, before) in before {
            // SAFETY: it is the action that the program had.
            unsafe { libc::sigaction(signal, &before, ptr::null_mut()) };
        }
        loaded
    }

    /// Prepares a command's process, and calls `handle_signals`. Under `nohup`, hangups stay ignored.
    pub fn start_command(handle_signals: impl FnOnce()) {
        // If a standard stream is closed, the next file would take its number, and get its text.
        let null = || File::options().read(true).write(true).open("/dev/null").ok();
        while let Some(file) = null().filter(|file| file.as_raw_fd() <= 2) {
            mem::forget(file);
        }
        // SAFETY: to ignore a signal takes no handler of ours.
        let ignore = |signal| unsafe { libc::signal(signal, libc::SIG_IGN) };
        // A write past the limit on a file's size must fail as on a full disk, and not end the process.
        ignore(SIGXFSZ);
        let under_nohup = ignore(SIGHUP) == libc::SIG_IGN;
        handle_signals();
        under_nohup.then(|| ignore(SIGHUP));
    }

    /// The standard input, without the buffer of `io::stdin`.
    pub fn standard_input() -> io::Result<File> {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    }

    /// Waits until a read of a pipe would return, and tells whether it would.
    pub fn wait_for_input(pipe: &File, longest: Duration) -> io::Result<bool> {
        let mut wanted = libc::pollfd { fd: pipe.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the pointer is to one entry, whose file is open.
        match unsafe { libc::poll(&mut wanted, 1, longest.as_millis() as i32) } {
            -1 => Err(io::Error::last_os_error()),
            ready => Ok(ready > 0),
        }
    }
}

#[cfg(windows)]
mod windows {
    use std::os::windows::io::AsHandle;

    use super::{Duration, File, io};

    /// Loads a driver.
    pub fn keeping_handlers<T>(load: impl FnOnce() -> T) -> T {
        load()
    }

    /// Calls `handle_signals`.
    pub fn start_command(handle_signals: impl FnOnce()) {
        handle_signals();
    }

    /// The standard input, without the buffer of `io::stdin`.
    pub fn standard_input() -> io::Result<File> {
        io::stdin().as_handle().try_clone_to_owned().map(File::from)
    }

    /// A read may wait here, since Ctrl-C also reaches the pipe's writer, which then closes it.
    pub fn wait_for_input(_: &File, _: Duration) -> io::Result<bool> {
        Ok(true)
    }
}
