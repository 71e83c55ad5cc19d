//! Starting other programs.

use std::process::Command;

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
