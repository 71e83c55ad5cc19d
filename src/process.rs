//! Starting, pausing and ending other programs.

use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The ids of the children that [`exit`] ends.
static WATCHED: Mutex<Vec<u32>> = Mutex::new(Vec::new());

/// Has [`exit`] end a child that was shielded from interrupts, or no longer. It must not be waited for meanwhile.
pub fn set_watched(child: &Child, is_watched: bool) {
    let mut watched = WATCHED.lock();
    watched.retain(|&id| id != child.id());
    watched.extend(is_watched.then(|| child.id()));
}

/// Ends this process at once. A worker notices that by itself, unless its kernel keeps Python's lock for ever.
pub fn exit(status: i32) -> ! {
    let _watched = WATCHED.lock();
    #[cfg(unix)]
    _watched.iter().for_each(|&id| signal_group(id, libc::SIGKILL));
    std::process::exit(status)
}

/// Keeps a terminal's Ctrl-C from reaching the child, so that this program decides when it ends.
pub fn shield_from_interrupt(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    {
        const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NEW_PROCESS_GROUP);
    }
    command
}

/// The same for a child that may have to ask for a password, and that honours a signal which it finds ignored.
#[allow(unsafe_code)]
pub fn shield_but_keep_the_terminal(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    // SAFETY: `signal` may run between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::signal(libc::SIGINT, libc::SIG_IGN);
            Ok(())
        });
    }
    #[cfg(windows)]
    shield_from_interrupt(command);
    command
}

/// Nothing if the child is still running after so long.
pub fn wait_for(child: &mut Child, patience: Duration) -> Option<ExitStatus> {
    let start = Instant::now();
    while matches!(child.try_wait(), Ok(None)) && start.elapsed() < patience {
        std::thread::sleep(Duration::from_millis(5));
    }
    child.try_wait().ok().flatten()
}

/// Ends a running child that was shielded from interrupts, after a moment in which it may cancel what it has queued.
pub fn end_gently(child: &mut Child) {
    #[cfg(unix)]
    for signal in [libc::SIGTERM, libc::SIGCONT] {
        signal_group(child.id(), signal);
    }
    if wait_for(child, Duration::from_secs(1)).is_none() {
        end(child);
    }
}

/// Lets a child write a megabyte before it has to wait. With the usual 64 KB, a frame takes a hundred hand-overs.
#[allow(unsafe_code)]
pub fn widen(pipe: ChildStdout) -> ChildStdout {
    #[cfg(target_os = "linux")]
    // SAFETY: the descriptor is open. If the system refuses, the pipe keeps its size.
    unsafe {
        libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&pipe), libc::F_SETPIPE_SZ, 1 << 20);
    }
    pipe
}

/// Gives the child the same addresses every time. Now and then a random layout slows a kernel by
/// over 15% for the life of its process, which no number of rounds averages out.
#[allow(unsafe_code)]
pub fn fix_addresses(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    // SAFETY: `personality` is a bare system call, so it may run between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            // A container may refuse, and the layout then stays random.
            libc::personality(libc::ADDR_NO_RANDOMIZE as libc::c_ulong);
            Ok(())
        });
    }
    command
}

/// Has a child that is paused go on if this program is killed, so that it can notice that and end.
#[allow(unsafe_code)]
pub fn resume_when_orphaned(command: &mut Command) -> &mut Command {
    // Other systems do so themselves, for a process group that loses its parent.
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is a bare system call, so it may run between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGCONT as libc::c_ulong);
            Ok(())
        });
    }
    command
}

/// Stops every thread of a child that was shielded from interrupts, or lets them go on.
#[cfg(unix)]
pub fn set_paused(child: &Child, is_paused: bool) {
    signal_group(child.id(), if is_paused { libc::SIGSTOP } else { libc::SIGCONT });
}

/// Stops every thread of a child, or lets them go on.
#[cfg(windows)]
#[allow(unsafe_code)]
pub fn set_paused(child: &Child, is_paused: bool) {
    use std::os::windows::io::{AsRawHandle, RawHandle};
    #[link(name = "ntdll")]
    unsafe extern "system" {
        fn NtSuspendProcess(process: RawHandle) -> i32;
        fn NtResumeProcess(process: RawHandle) -> i32;
    }
    // SAFETY: the handle stays open as long as `child` does.
    unsafe {
        if is_paused {
            NtSuspendProcess(child.as_raw_handle())
        } else {
            NtResumeProcess(child.as_raw_handle())
        };
    }
}

/// Kills a child that was shielded from interrupts, and asks the processes that it has started to end.
pub fn end(child: &mut Child) {
    set_watched(child, false);
    let _ = child.kill();
    #[cfg(unix)]
    for signal in [libc::SIGTERM, libc::SIGCONT] {
        signal_group(child.id(), signal);
    }
    let _ = child.wait();
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn signal_group(child: u32, signal: libc::c_int) {
    // SAFETY: it takes only numbers. The child leads its group, and has not been waited for.
    unsafe { libc::killpg(child as libc::pid_t, signal) };
}

/// The libraries and other files that a child has mapped. Only Linux tells.
pub fn mapped_files(child: &Child) -> Vec<PathBuf> {
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap_or_default();
    let mut files: Vec<PathBuf> =
        maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect();
    files.dedup();
    files
}
