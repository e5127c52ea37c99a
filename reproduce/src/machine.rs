//! The hardware that a run used.

use std::fmt;
use std::process::Command;

use serde::{Deserialize, Serialize};
use sublearn::Device;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::units::counted;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: String,
    pub gpu: Option<String>,
    pub system: String,
    pub threads: usize,
}

impl Machine {
    /// This machine, as a run on `device` with `threads` threads uses it.
    pub fn this(device: Device, threads: usize) -> Self {
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        Self {
            cpu: system
                .cpus()
                .first()
                .map_or("unknown", |cpu| cpu.brand().trim())
                .into(),
            gpu: (device == Device::Cuda).then(|| gpu_name().unwrap_or("unknown GPU".into())),
            system: format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
            threads,
        }
    }
}

/// The bytes of memory that this process may use at most.
pub fn memory() -> u64 {
    let system = System::new_with_specifics(
        RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()),
    );
    system
        .cgroup_limits()
        .map_or(system.total_memory(), |limits| limits.total_memory)
}

fn gpu_name() -> Option<String> {
    let output = Command::new("nvidia-smi")
        .args(["--query-gpu=name", "--format=csv,noheader"])
        .output();
    let output = output.ok().filter(|output| output.status.success())?;
    Some(
        String::from_utf8_lossy(&output.stdout)
            .lines()
            .next()?
            .into(),
    )
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(gpu) = &self.gpu {
            write!(f, "{gpu} with ")?;
        }
        write!(
            f,
            "{}, {}",
            self.cpu,
            counted(self.threads, "thread", "threads")
        )
    }
}
