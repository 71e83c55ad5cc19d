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
    python: &'static str,
    compiler: &'static str,
    /// OpenCL's loader, and a driver for the CPU.
    opencl: Option<&'static str>,
    /// Vulkan's loader and a software driver, where the system has no driver of its own to fall back on.
    vulkan: Option<&'static str>,
}

const FAMILIES: [Family; 7] = [
    Family {
        names: &["macos"],
        install: "brew install",
        ffmpeg: "ffmpeg",
        glslang: "glslang",
        python: "numpy",
        compiler: "llvm",
        opencl: None,
        vulkan: None,
    },
    Family {
        names: &["windows"],
        install: "winget install",
        ffmpeg: "ffmpeg",
        glslang: "KhronosGroup.VulkanSDK",
        python: "Python.Python.3.13",
        compiler: "BrechtSanders.WinLibs.POSIX.UCRT",
        opencl: None,
        vulkan: None,
    },
    Family {
        names: &["debian", "ubuntu"],
        install: "apt install",
        ffmpeg: "ffmpeg",
        glslang: "glslang-tools",
        python: "python3-numpy",
        compiler: "build-essential",
        opencl: Some("ocl-icd-libopencl1 pocl-opencl-icd"),
        vulkan: Some("mesa-vulkan-drivers libvulkan1"),
    },
    Family {
        names: &["fedora", "rhel"],
        install: "dnf install",
        ffmpeg: "ffmpeg-free",
        glslang: "glslang",
        python: "python3-numpy",
        compiler: "gcc-c++",
        opencl: Some("ocl-icd pocl"),
        vulkan: Some("mesa-vulkan-drivers vulkan-loader"),
    },
    Family {
        names: &["arch"],
        install: "pacman -S",
        ffmpeg: "ffmpeg",
        glslang: "glslang",
        python: "python-numpy",
        compiler: "gcc",
        opencl: Some("ocl-icd pocl"),
        vulkan: Some("vulkan-swrast vulkan-icd-loader"),
    },
    Family {
        names: &["suse", "opensuse"],
        install: "zypper install",
        ffmpeg: "ffmpeg",
        glslang: "glslang-devel",
        python: "python3-numpy",
        compiler: "gcc-c++",
        opencl: Some("libOpenCL1 pocl"),
        vulkan: Some("libvulkan_lvp libvulkan1"),
    },
    Family {
        names: &["alpine"],
        install: "apk add",
        ffmpeg: "ffmpeg",
        glslang: "glslang",
        python: "py3-numpy",
        compiler: "build-base",
        opencl: Some("opencl-icd-loader pocl"),
        vulkan: Some("mesa-vulkan-swrast vulkan-loader"),
    },
];

fn names_of_this_system() -> Vec<String> {
    [System::distribution_id()].into_iter().chain(System::distribution_id_like()).collect()
}

fn family(names: &[String]) -> Option<&'static Family> {
    names.iter().find_map(|name| FAMILIES.iter().find(|family| family.names.contains(&name.as_str())))
}

fn install_on(names: &[String], package: fn(&Family) -> &str) -> String {
    family(names).map_or("install it with your package manager".into(), |family| {
        format!("install it with `{} {}`", family.install, package(family))
    })
}

pub fn ffmpeg() -> String {
    install_on(&names_of_this_system(), |family| family.ffmpeg)
}

pub fn glslang() -> String {
    install_on(&names_of_this_system(), |family| family.glslang)
}

pub fn python() -> String {
    install_on(&names_of_this_system(), |family| family.python)
}

pub fn compiler() -> String {
    install_on(&names_of_this_system(), |family| family.compiler).replacen(" it ", " one ", 1)
}

pub fn opencl() -> String {
    let for_the_cpu =
        family(&names_of_this_system()).and_then(|family| Some((family.install, family.opencl?)));
    let for_the_cpu =
        for_the_cpu.map(|(install, packages)| format!(", or one for the CPU with `{install} {packages}`"));
    format!("install your GPU's OpenCL driver{}", for_the_cpu.unwrap_or_default())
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
            let advice = install_on(&names, |family| family.ffmpeg) + &graphics_driver_on(&names);
            let named: Vec<_> = managers.into_iter().filter(|manager| advice.contains(manager)).collect();
            assert_eq!(named, Vec::from_iter(own), "{advice}");
        }
    }
}
