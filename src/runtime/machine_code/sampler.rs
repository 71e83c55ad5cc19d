//! Finds where a thread spends its time by interrupting it, which needs no privilege.
//!
//! While the thread repeats a call, a second thread sends it `SIGPROF` at short intervals. The signal's
//! handler stores the program counter, and the second thread collects it before the next signal. On
//! systems other than Linux and macOS, no places are found.
#![allow(unsafe_code)]

use super::Place;
use crate::error::Result;

#[cfg(not(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
pub fn locate(_own_code: usize, _call: impl FnMut() -> Result<()>) -> Result<Vec<Place>> {
    Ok(Vec::new())
}

/// Repeats `call` on this thread for a while. `kernel_address` is any address in the kernel's library.
#[cfg(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub fn locate(kernel_address: usize, mut call: impl FnMut() -> Result<()>) -> Result<Vec<Place>> {
    let kernel_base = signals::library_at(kernel_address).map(|(_, base)| base);
    let place = |address| {
        let (path, base) = signals::library_at(address)?;
        Some(Place { library: (Some(base) != kernel_base).then_some(path), offset: (address - base) as u64 })
    };
    Ok(signals::addresses(&mut call)?.into_iter().filter_map(place).collect())
}

#[cfg(all(
    any(target_os = "linux", target_os = "macos"),
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod signals {
    use std::ffi::{CStr, OsStr, c_int, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::sync::mpsc::{RecvTimeoutError, channel};
    use std::time::{Duration, Instant};

    use parking_lot::Mutex;

    use crate::error::Result;

    const LENGTH: Duration = Duration::from_millis(300);
    const PERIOD: Duration = Duration::from_micros(500);

    /// Where the thread was when it was last interrupted.
    static LAST: AtomicUsize = AtomicUsize::new(0);
    /// There is only one `LAST`, so only one thread can be sampled at a time.
    static TURN: Mutex<()> = Mutex::new(());

    extern "C" fn note(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: a handler with SA_SIGINFO is given the interrupted thread's registers.
        let address = unsafe {
            let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext;
            cfg_select! {
                all(target_os = "linux", target_arch = "x86_64") => { registers.gregs[libc::REG_RIP as usize] }
                target_os = "linux" => { registers.pc }
                target_arch = "x86_64" => { (**registers).__ss.__rip }
                _ => { (**registers).__ss.__pc }
            }
        };
        LAST.store(address as usize, Ordering::Relaxed);
    }

    pub fn addresses(call: &mut dyn FnMut() -> Result<()>) -> Result<Vec<usize>> {
        let _turn = TURN.lock();
        // The first call is not sampled, since it may do work that later calls do not.
        call()?;
        // SAFETY: the handler only stores a number. It is never removed, since a signal may be on its way.
        let target = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = note as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(libc::SIGPROF, &raw const action, std::ptr::null_mut());
            libc::pthread_self() as usize
        };
        std::thread::scope(|scope| {
            let (running, ended) = channel::<()>();
            let taker = scope.spawn(move || {
                let mut found = Vec::new();
                LAST.store(0, Ordering::Relaxed);
                while ended.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                    match LAST.swap(0, Ordering::Relaxed) {
                        0 => {}
                        address => found.push(address),
                    }
                    // SAFETY: the target is alive, since it waits for this thread at the end of the scope.
                    unsafe { libc::pthread_kill(target as libc::pthread_t, libc::SIGPROF) };
                }
                found
            });
            let start = Instant::now();
            while start.elapsed() < LENGTH {
                call()?;
            }
            drop(running);
            Ok(taker.join().unwrap_or_default())
        })
    }

    /// The file of the library that holds `address`, and the address at which that library is loaded.
    pub fn library_at(address: usize) -> Option<(PathBuf, usize)> {
        // SAFETY: any address may be asked about, and the name lives as long as its library.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address as *const c_void, &raw mut found) == 0 || found.dli_fname.is_null() {
                return None;
            }
            let path = OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes());
            Some((path.into(), found.dli_fbase.addr()))
        }
    }
}
