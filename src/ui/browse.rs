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
