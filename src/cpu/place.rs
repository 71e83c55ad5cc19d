//! Which core a thread is on. Only Linux is asked; elsewhere threads stay where the system puts them.
#![allow(unsafe_code)]

/// The core that is running this thread just now.
pub fn current_core() -> Option<usize> {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes no arguments.
    return usize::try_from(unsafe { libc::sched_getcpu() }).ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// Moves this thread to a core, if it may run there. It is not held there, so neither are threads that it starts.
pub fn move_to(core: Option<usize>) {
    #[cfg(target_os = "linux")]
    if let Some(core) = core.filter(|&core| core < libc::CPU_SETSIZE as usize && Some(core) != current_core())
    {
        // SAFETY: a set of cores is plain bits, `core` lies inside it, and each call is given its size.
        unsafe {
            let [mut allowed, mut only]: [libc::cpu_set_t; 2] = std::mem::zeroed();
            if libc::sched_getaffinity(0, size_of_val(&allowed), &raw mut allowed) == 0
                && libc::CPU_ISSET(core, &allowed)
            {
                libc::CPU_SET(core, &mut only);
                for cores in [only, allowed] {
                    libc::sched_setaffinity(0, size_of_val(&cores), &raw const cores);
                }
            }
        }
    }
    let _ = core;
}
