/// macOS ends a program that opens the camera without having said why.
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
#[used]
#[unsafe(link_section = "__TEXT,__info_plist")]
static INFO_PLIST: [u8; include_bytes!("../assets/Info.plist").len()] =
    *include_bytes!("../assets/Info.plist");

fn main() -> std::process::ExitCode {
    // Without a desktop session, Mesa's layer for choosing a GPU only prints errors about Wayland.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        #[allow(unsafe_code)]
        // SAFETY: no other thread exists yet.
        unsafe {
            std::env::set_var("NODEVICE_SELECT", "1");
        }
    }
    kernelscope::main(kernelscope::Registry::built_in())
}
