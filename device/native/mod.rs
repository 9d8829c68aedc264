//! The CPU engine's threads and vectors.

pub mod dot;
pub mod exponentials;
pub mod level;
pub mod simd;
pub mod threads;
pub mod trigonometry;

use std::sync::LazyLock;

/// The processor's brand name, or an empty string.
pub fn processor() -> String {
    static NAME: LazyLock<Option<String>> = LazyLock::new(|| {
        let mut system = sysinfo::System::new();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_owned())
    });
    NAME.clone().unwrap_or_default()
}

/// The bytes of memory that the process can use. A 32-bit process counts on 2 GiB of address space.
pub(crate) fn memory() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let memory = match system.total_memory() {
        // That is a system with no /proc.
        0 => 4_u64 << 30,
        all => system.cgroup_limits().map_or(all, |container| all.min(container.total_memory)),
    };
    memory.min(isize::MAX as u64) as usize
}
