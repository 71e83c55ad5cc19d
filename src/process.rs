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
