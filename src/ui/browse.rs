//! The system's own dialog for choosing a file.

use std::path::PathBuf;

use super::command::Browsing;
use crate::error::{Result, unavailable};

/// Blocks until the user has answered. Nothing if they cancelled.
pub fn ask(name: String, kind: Browsing) -> Result<Option<PathBuf>> {
    let dialog = rfd::AsyncFileDialog::new().set_file_name(name);
    let chosen = match kind {
        Browsing::File => pollster::block_on(dialog.pick_file()),
        Browsing::Folder => pollster::block_on(dialog.pick_folder()),
        Browsing::NewFile => pollster::block_on(dialog.save_file()),
    };
    // rfd answers the same whether the user cancelled or no dialog could be shown.
    if chosen.is_none() && !has_dialog() {
        return Err(unavailable!(
            "This desktop has no file dialog. Type the path, or install zenity or your desktop's xdg-desktop-portal."
        ));
    }
    Ok(chosen.map(Into::into))
}

#[cfg(target_os = "linux")]
fn has_dialog() -> bool {
    let portal = zbus::blocking::Connection::session().and_then(|bus| {
        bus.call_method(
            Some("org.freedesktop.portal.Desktop"),
            "/org/freedesktop/portal/desktop",
            Some("org.freedesktop.DBus.Properties"),
            "Get",
            &("org.freedesktop.portal.FileChooser", "version"),
        )
    });
    portal.is_ok() || std::process::Command::new("zenity").arg("--version").output().is_ok()
}

#[cfg(not(target_os = "linux"))]
fn has_dialog() -> bool {
    true
}

/// In the editor that `KERNELSCOPE_EDITOR` names, or else the system's own for text. Never in whatever
/// goes with the file's extension on a Mac or on Windows, which for a script is its interpreter.
pub fn open_in_editor(path: &std::path::Path) -> std::io::Result<()> {
    let usual = cfg!(windows).then_some("notepad").or(cfg!(target_os = "macos").then_some("TextEdit"));
    match std::env::var("KERNELSCOPE_EDITOR").ok().or(usual.map(String::from)) {
        Some(editor) => open::with(path, editor),
        None => open::that(path),
    }
}
