//! The CPU engine's threads and vectors.

pub mod dot;
pub mod level;
pub mod simd;
pub mod threads;
pub mod trigonometry;

use std::sync::LazyLock;

/// The processor's brand name, or an empty string.
pub fn processor() -> String {
    static NAME: LazyLock<Option<String>> = LazyLock::new(|| {
        let mut system = sysinfo::System::new().ok()?;
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_owned())
    });
    NAME.clone().unwrap_or_default()
}

/// The bytes of memory that the process can use. A 32-bit process counts on 2 GiB of address space.
pub(crate) fn memory() -> usize {
    let memory = sysinfo::System::new().map_or(0, |mut system| {
        system.refresh_memory();
        let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
        system.total_memory().min(container)
    });
    // A system with no /proc reports 0.
    let memory = if memory == 0 { 4_u64 << 30 } else { memory };
    memory.min(isize::MAX as u64) as usize
}
