//! What to install or allow, in the terms of the system that the advice is printed on.

use sysinfo::System;

pub const CAMERA_ACCESS: &str = if cfg!(target_os = "macos") {
    "allow it for this terminal in System Settings, Privacy & Security, Camera"
} else if cfg!(windows) {
    "let desktop apps use it in Settings, Privacy & security, Camera"
} else {
    "join the `video` group and log in again"
};

/// A system and those that derive from it.
struct Family {
    /// Any of these is the system's own name, or one that it says it is like.
    names: &'static [&'static str],
    install: &'static str,
    ffmpeg: &'static str,
    glslang: &'static str,
    /// Vulkan's loader and a software driver, where the system has no driver of its own to fall back on.
    vulkan: Option<&'static str>,
}

const FAMILIES: [Family; 7] = [
    Family { names: &["macos"], install: "brew install", ffmpeg: "ffmpeg", glslang: "glslang", vulkan: None },
    Family {
        names: &["windows"],
        install: "winget install",
        ffmpeg: "ffmpeg",
        glslang: "KhronosGroup.VulkanSDK",
        vulkan: None,
    },
    Family {
        names: &["debian", "ubuntu"],
        install: "apt install",
        ffmpeg: "ffmpeg",
        glslang: "glslang-tools",
        vulkan: Some("mesa-vulkan-drivers libvulkan1"),
    },
    Family {
        names: &["fedora", "rhel"],
        install: "dnf install",
        ffmpeg: "ffmpeg-free",
        glslang: "glslang",
        vulkan: Some("mesa-vulkan-drivers vulkan-loader"),
    },
    Family {
        names: &["arch"],
        install: "pacman -S",
        ffmpeg: "ffmpeg",
        glslang: "glslang",
        vulkan: Some("vulkan-swrast vulkan-icd-loader"),
    },
    Family {
        names: &["suse", "opensuse"],
        install: "zypper install",
        ffmpeg: "ffmpeg",
        glslang: "glslang-devel",
        vulkan: Some("libvulkan_lvp libvulkan1"),
    },
    Family {
        names: &["alpine"],
        install: "apk add",
        ffmpeg: "ffmpeg",
        glslang: "glslang",
        vulkan: Some("mesa-vulkan-swrast vulkan-loader"),
    },
];

fn names_of_this_system() -> Vec<String> {
    [System::distribution_id()].into_iter().chain(System::distribution_id_like()).collect()
}

fn family(names: &[String]) -> Option<&'static Family> {
    names.iter().find_map(|name| FAMILIES.iter().find(|family| family.names.contains(&name.as_str())))
}

pub fn ffmpeg() -> String {
    ffmpeg_on(&names_of_this_system())
}

fn ffmpeg_on(names: &[String]) -> String {
    family(names).map_or("install it with your package manager".into(), |family| {
        format!("install it with `{} {}`", family.install, family.ffmpeg)
    })
}

pub fn glslang() -> String {
    family(&names_of_this_system()).map_or("install it with your package manager".into(), |family| {
        format!("install it with `{} {}`", family.install, family.glslang)
    })
}

pub fn graphics_driver() -> String {
    graphics_driver_on(&names_of_this_system())
}

fn graphics_driver_on(names: &[String]) -> String {
    match family(names) {
        Some(Family { install, vulkan: Some(packages), .. }) => {
            format!("install your GPU's driver, or a software one with `{install} {packages}`")
        }
        Some(Family { names: ["macos"], .. }) => {
            "it needs a Mac with Metal, which a virtual machine may lack".into()
        }
        Some(_) => "install the driver from your GPU's maker, for DirectX 12 or Vulkan".into(),
        None => "install your GPU's Vulkan driver, or Mesa's software one, lavapipe".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_is_told_of_its_own_package_manager_and_no_other() {
        let managers = ["apt ", "dnf ", "pacman ", "zypper ", "brew ", "winget "];
        for (system, own) in [
            ("linuxmint ubuntu debian", Some("apt ")),
            ("rocky rhel centos fedora", Some("dnf ")),
            ("manjaro arch", Some("pacman ")),
            ("opensuse-tumbleweed opensuse suse", Some("zypper ")),
            ("macos", Some("brew ")),
            ("windows", Some("winget ")),
            ("nixos", None),
        ] {
            let names: Vec<_> = system.split(' ').map(String::from).collect();
            let advice = ffmpeg_on(&names) + &graphics_driver_on(&names);
            let named: Vec<_> = managers.into_iter().filter(|manager| advice.contains(manager)).collect();
            assert_eq!(named, Vec::from_iter(own), "{advice}");
        }
    }
}
